"""Translates between declared values and Batch's shapes."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..engine.aws import given
from ..engine.schema import Values
from .spec import EC2, FARGATE, SPEC, UNMANAGED, is_frozen, own_service_role

NETWORK = ("subnets", "security_groups")
_INSTANCES = (
    "spot",
    "instance_types",
    "allocation_strategy",
    "spot_bid_percentage",
    "launch_template",
    "image_type",
    "instance_profile",
    "instance_tags",
)
_UPDATE_POLICY = ("terminate_on_update", "update_timeout")
_CAPACITY_OF = {"FARGATE": FARGATE, "FARGATE_SPOT": FARGATE, "EC2": EC2, "SPOT": EC2}


def read(environment: Mapping[str, Any]) -> Values:
    """Desired vCPUs are left out: Batch owns that number."""
    resources = environment.get("computeResources", {})
    kind = resources.get("type", UNMANAGED)
    template = resources.get("launchTemplate", {})
    reference = given(id=template.get("launchTemplateId") or None, name=template.get("launchTemplateName") or None)
    policy = environment.get("updatePolicy", {})
    return SPEC.canonical(
        {
            "capacity": _CAPACITY_OF.get(kind, kind),
            "spot": kind.endswith("SPOT"),
            "enabled": environment.get("state") != "DISABLED",
            "service_role": environment.get("serviceRole"),
            "max_vcpus": resources.get("maxvCpus"),
            "min_vcpus": resources.get("minvCpus"),
            "unmanaged_vcpus": environment.get("unmanagedvCpus", 0),
            "subnets": resources.get("subnets"),
            "security_groups": resources.get("securityGroupIds"),
            "instance_types": resources.get("instanceTypes"),
            "allocation_strategy": resources.get("allocationStrategy", "BEST_FIT" if kind in ("EC2", "SPOT") else None),
            "spot_bid_percentage": resources.get("bidPercentage") or None,
            "launch_template": {**reference, "version": template.get("version")} if reference else None,
            "image_type": next((image["imageType"] for image in resources.get("ec2Configuration", [])), None),
            "instance_profile": resources.get("instanceRole"),
            "instance_tags": resources.get("tags"),
            "terminate_on_update": policy.get("terminateJobsOnUpdate"),
            "update_timeout": policy.get("jobExecutionTimeoutMinutes"),
        }
    )


def changeable(values: Values) -> tuple[str, ...]:
    """The properties that apply to this environment and change in place. Fargate rejects those that are for EC2."""
    if values["capacity"] == UNMANAGED:
        return ("enabled", "unmanaged_vcpus")
    if values["capacity"] == FARGATE:
        return ("enabled", "max_vcpus", *NETWORK)
    instances = [prop for prop in _INSTANCES if values["spot"] or prop != "spot_bid_percentage"]
    return (
        "enabled",
        "max_vcpus",
        "min_vcpus",
        *(() if is_frozen(values) else (*NETWORK, *instances, *_UPDATE_POLICY)),
    )


def repair(values: Values) -> list[str]:
    """What to send again for an INVALID environment. Batch checks it afresh only for a role or compute resources."""
    props = [prop for prop in changeable(values) if prop in ("enabled", "max_vcpus", *NETWORK)]
    return [*props, "service_role"] if own_service_role(values) else props


def create_request(values: Values) -> Any:
    if values["capacity"] == UNMANAGED:
        return {"type": UNMANAGED, "unmanagedvCpus": values["unmanaged_vcpus"]}
    props = ["spot", "max_vcpus", *NETWORK]
    if values["capacity"] == EC2:
        unset = {prop: not values[prop] for prop in ("launch_template", "instance_tags")}
        unset["spot_bid_percentage"] = not values["spot"]
        props += [prop for prop in ("min_vcpus", *_INSTANCES) if not unset.get(prop)]
    return {"type": "MANAGED", "computeResources": _compute_resources(values, props)}


def update_request(values: Values, props: Collection[str]) -> Any:
    """Only what differs: Batch replaces the instances for some fields even when they have not changed."""
    policy = {
        "terminateJobsOnUpdate": values["terminate_on_update"],
        "jobExecutionTimeoutMinutes": values["update_timeout"],
    }
    return given(
        state=("ENABLED" if values["enabled"] else "DISABLED") if "enabled" in props else None,
        serviceRole=values["service_role"] if "service_role" in props else None,
        unmanagedvCpus=values["unmanaged_vcpus"] if "unmanaged_vcpus" in props else None,
        computeResources=_compute_resources(values, props),
        updatePolicy=policy if set(_UPDATE_POLICY).intersection(props) else None,
    )


def _compute_resources(values: Values, props: Collection[str]) -> dict[str, Any]:
    fargate = values["capacity"] == FARGATE
    template = values["launch_template"]
    fields = {
        "spot": ("type", ("FARGATE_SPOT" if fargate else "SPOT") if values["spot"] else values["capacity"]),
        "max_vcpus": ("maxvCpus", values["max_vcpus"]),
        "min_vcpus": ("minvCpus", values["min_vcpus"]),
        "subnets": ("subnets", values["subnets"]),
        "security_groups": ("securityGroupIds", values["security_groups"]),
        "instance_types": ("instanceTypes", values["instance_types"]),
        "allocation_strategy": ("allocationStrategy", values["allocation_strategy"]),
        "spot_bid_percentage": ("bidPercentage", values["spot_bid_percentage"]),
        "image_type": ("ec2Configuration", [{"imageType": values["image_type"]}]),
        "instance_profile": ("instanceRole", values["instance_profile"]),
        "instance_tags": ("tags", values["instance_tags"]),
        "launch_template": (
            "launchTemplate",
            given(launchTemplateId=template["id"], launchTemplateName=template["name"], version=template["version"])
            if template
            else {"launchTemplateId": ""},  # How Batch spells "none".
        ),
    }
    return dict(fields[prop] for prop in props if prop in fields)
