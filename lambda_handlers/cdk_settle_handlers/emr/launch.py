"""Builds EMR's requests from declared values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..engine.aws import given
from ..engine.markers import Tags
from ..engine.schema import Values
from .configurations import to_api

SPOT_TIMEOUT_MINUTES = 15


def run_job_flow(values: Values, name: str, tags: Tags) -> Any:
    subnets, fleets = values["subnets"], bool(values["primary_fleet"])
    # What a cluster is launched with can be overridden later, but never removed. What a group or fleet has can be.
    own = values["configurations"] if values["reconfigure_in_place"] else []
    return given(
        Name=name,
        ReleaseLabel=values["release_label"],
        Applications=[{"Name": application} for application in values["applications"]],
        ServiceRole=values["service_role"],
        JobFlowRole=values["instance_profile"],
        Instances=given(
            InstanceGroups=None
            if fleets
            else [group_config(group, own) for group in groups(values) if group["instance_count"]],
            InstanceFleets=[
                fleet_config(role, fleet, own) for role, fleet in declared_fleets(values).items() if has_capacity(fleet)
            ],
            Ec2SubnetId=subnets[0] if subnets and not fleets else None,
            Ec2SubnetIds=subnets if fleets else None,
            Ec2KeyName=values["key_name"],
            KeepJobFlowAliveWhenNoSteps=values["keep_alive"],
            TerminationProtected=values["termination_protected"],
            UnhealthyNodeReplacement=values["unhealthy_node_replacement"],
            EmrManagedMasterSecurityGroup=values["primary_security_group"],
            EmrManagedSlaveSecurityGroup=values["core_security_group"],
            ServiceAccessSecurityGroup=values["service_access_security_group"],
            AdditionalMasterSecurityGroups=values["additional_primary_security_groups"],
            AdditionalSlaveSecurityGroups=values["additional_core_security_groups"],
        ),
        LogUri=values["log_uri"],
        SecurityConfiguration=values["security_configuration"],
        Configurations=None if values["reconfigure_in_place"] else to_api(values["configurations"]),
        BootstrapActions=[
            {"Name": action["name"], "ScriptBootstrapAction": given(Path=action["path"], Args=action["args"])}
            for action in values["bootstrap_actions"]
        ],
        Steps=[_step_config(step) for step in values["steps"]],
        VisibleToAllUsers=values["visible_to_all_users"],
        EbsRootVolumeSize=values["root_volume_size"],
        CustomAmiId=values["custom_ami_id"],
        StepConcurrencyLevel=values["step_concurrency_level"] if values["step_concurrency_level"] > 1 else None,
        AutoTerminationPolicy=given(IdleTimeout=values["idle_timeout"]),
        ManagedScalingPolicy=scaling_policy(values),
        Tags=[{"Key": key, "Value": value} for key, value in tags.items()],
    )


def groups(values: Values) -> list[Values]:
    """The primary, core and task groups in one shape."""

    def fixed(role: str, prefix: str, spot: bool) -> Values:
        fields = {field: values[f"{prefix}_{field}"] for field in ("instance_type", "instance_count", "volumes")}
        return {"role": role, "name": prefix.capitalize(), "spot": spot, **fields}

    tasks = [{"role": "TASK", **group} for group in values["task_groups"]]
    return [fixed("MASTER", "primary", False), fixed("CORE", "core", values["core_spot"]), *tasks]


def group_config(group: Values, configurations: Sequence[Values]) -> Any:
    return given(
        Name=group["name"],
        InstanceRole=group["role"],
        InstanceType=group["instance_type"],
        InstanceCount=group["instance_count"],
        Market="SPOT" if group["spot"] else "ON_DEMAND",
        EbsConfiguration=_ebs_configuration(group["volumes"]),
        Configurations=to_api(configurations),
    )


def declared_fleets(values: Values) -> dict[str, Values]:
    fleets = {"MASTER": values["primary_fleet"], "CORE": values["core_fleet"], "TASK": values["task_fleet"]}
    return {role: fleet for role, fleet in fleets.items() if fleet}


def has_capacity(fleet: Values) -> bool:
    return bool(fleet["on_demand_capacity"] or fleet["spot_capacity"])


def fleet_config(role: str, fleet: Values, configurations: Sequence[Values]) -> Any:
    spot = {
        "AllocationStrategy": "price-capacity-optimized",
        "TimeoutDurationMinutes": SPOT_TIMEOUT_MINUTES,
        "TimeoutAction": "SWITCH_TO_ON_DEMAND",
    }
    shared = {"EbsConfiguration": _ebs_configuration(fleet["volumes"]), "Configurations": to_api(configurations)}
    return {
        "Name": role.capitalize(),
        "InstanceFleetType": role,
        "TargetOnDemandCapacity": fleet["on_demand_capacity"],
        "TargetSpotCapacity": fleet["spot_capacity"],
        "InstanceTypeConfigs": [
            given(InstanceType=one["instance_type"], WeightedCapacity=one["weight"], **shared)
            for one in fleet["instance_types"]
        ],
        "LaunchSpecifications": {
            "OnDemandSpecification": {"AllocationStrategy": "lowest-price"},
            "SpotSpecification": spot,
        },
    }


def scaling_policy(values: Values) -> Any:
    scaling = values["managed_scaling"]
    return scaling and {
        "ComputeLimits": given(
            UnitType="InstanceFleetUnits" if values["primary_fleet"] else "Instances",
            MinimumCapacityUnits=scaling["min_capacity"],
            MaximumCapacityUnits=scaling["max_capacity"],
            MaximumOnDemandCapacityUnits=scaling["max_on_demand_capacity"],
            MaximumCoreCapacityUnits=scaling["max_core_capacity"],
        )
    }


def _ebs_configuration(volumes: Sequence[Values]) -> Any:
    return given(
        EbsBlockDeviceConfigs=[
            {
                "VolumesPerInstance": volume["count"],
                "VolumeSpecification": given(
                    VolumeType=volume["volume_type"],
                    SizeInGB=volume["size"],
                    Iops=volume["iops"],
                    Throughput=volume["throughput"],
                ),
            }
            for volume in volumes
        ]
    )


def _step_config(step: Values) -> Any:
    return {
        "Name": step["name"],
        "ActionOnFailure": step["action_on_failure"],
        "HadoopJarStep": given(Jar=step["jar"], MainClass=step["main_class"], Args=step["args"]),
    }
