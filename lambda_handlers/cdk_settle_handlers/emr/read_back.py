"""Reads a running cluster in the terms that it would be declared in.

EMR spells some things its own way. Where its spelling means the same as the declaration, the declaration is returned.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..engine.aws import every, ignoring
from ..engine.kind import Live
from ..engine.schema import Values, is_known
from .configurations import flatten, from_api, unmask

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

Described = Mapping[str, Any]
_NOT_IN_THIS_RELEASE = r"Auto-termination is not available|[Mm]anaged [Ss]caling is not|^UnknownOperationException"
_ENDED = ("TERMINATING", "TERMINATED", "SHUTTING_DOWN", "ENDED")


class Details:
    """What DescribeCluster leaves out. Each part is fetched once, when it is needed, since EMR's rates are low."""

    def __init__(self, emr: EMRClient, live: Live) -> None:
        self._emr = emr
        self.live = live
        self.has_fleets = live.described.get("InstanceCollectionType") == "INSTANCE_FLEET"

    @cached_property
    def groups(self) -> list[Described]:
        found = [] if self.has_fleets else self._list(self._emr.list_instance_groups, "InstanceGroups")
        return [group for group in found if group["Status"]["State"] not in _ENDED]

    @cached_property
    def fleets(self) -> dict[str, Described]:
        found = self._list(self._emr.list_instance_fleets, "InstanceFleets") if self.has_fleets else []
        return {fleet["InstanceFleetType"]: fleet for fleet in found}

    @cached_property
    def idle_timeout(self) -> int | None:
        with ignoring(_NOT_IN_THIS_RELEASE):
            policy = self._emr.get_auto_termination_policy(ClusterId=self.live.id)
            return policy.get("AutoTerminationPolicy", {}).get("IdleTimeout")
        return None

    @cached_property
    def managed_scaling(self) -> Values | None:
        limits: Described = {}
        with ignoring(_NOT_IN_THIS_RELEASE):
            policy = self._emr.get_managed_scaling_policy(ClusterId=self.live.id)
            limits = policy.get("ManagedScalingPolicy", {}).get("ComputeLimits", {})
        if not limits:
            return None
        return {
            "min_capacity": limits["MinimumCapacityUnits"],
            "max_capacity": limits["MaximumCapacityUnits"],
            "max_on_demand_capacity": limits.get("MaximumOnDemandCapacityUnits"),
            "max_core_capacity": limits.get("MaximumCoreCapacityUnits"),
        }

    def group(self, role: str, name: str = "") -> Described | None:
        same_role = (group for group in self.groups if group["InstanceGroupType"] == role)
        return next((group for group in same_role if role != "TASK" or group.get("Name") == name), None)

    def created_with(self, declared: Values) -> Values:
        cluster = self.live.described
        ec2 = cluster.get("Ec2InstanceAttributes", {})
        subnets = ec2.get("RequestedEc2SubnetIds") or [ec2[key] for key in ["Ec2SubnetId"] if key in ec2]
        return {
            "release_label": cluster.get("ReleaseLabel"),
            "applications": [application["Name"] for application in cluster.get("Applications", [])],
            "service_role": cluster.get("ServiceRole"),
            "instance_profile": ec2.get("IamInstanceProfile"),
            "subnets": subnets,
            "key_name": ec2.get("Ec2KeyName"),
            "primary_security_group": ec2.get("EmrManagedMasterSecurityGroup"),
            "core_security_group": ec2.get("EmrManagedSlaveSecurityGroup"),
            "service_access_security_group": ec2.get("ServiceAccessSecurityGroup"),
            "additional_primary_security_groups": ec2.get("AdditionalMasterSecurityGroups"),
            "additional_core_security_groups": ec2.get("AdditionalSlaveSecurityGroups"),
            "log_uri": cluster.get("LogUri"),
            "security_configuration": cluster.get("SecurityConfiguration"),
            "configurations": self._configurations(declared["configurations"]),
            "root_volume_size": cluster.get("EbsRootVolumeSize"),
            "custom_ami_id": cluster.get("CustomAmiId"),
            "bootstrap_actions": [
                {"name": action["Name"], "path": action["ScriptPath"], "args": action.get("Args")}
                for action in self._list(self._emr.list_bootstrap_actions, "BootstrapActions")
            ],
            "steps": self._first_steps(len(declared["steps"])),
            **(self._fleets(declared) if self.has_fleets else self._groups(declared)),
        }

    def _groups(self, declared: Values) -> Values:
        primary, core = self.group("MASTER") or {}, self.group("CORE") or {}
        return {
            "primary_instance_type": primary.get("InstanceType"),
            "primary_instance_count": primary.get("RequestedInstanceCount"),
            "primary_volumes": volumes(primary, declared["primary_volumes"]),
            "core_instance_type": core.get("InstanceType", declared["core_instance_type"]),
            "core_instance_count": max(core["RequestedInstanceCount"], 1) if core else 0,
            "core_spot": core.get("Market") == "SPOT",
            "core_volumes": volumes(core, declared["core_volumes"]),
        }

    def _fleets(self, declared: Values) -> Values:
        primary = read_fleet(self.fleets["MASTER"], declared["primary_fleet"])
        return {
            "primary_fleet": primary,
            "primary_instance_count": primary["on_demand_capacity"] + primary["spot_capacity"],
            "core_fleet": read_fleet(self.fleets["CORE"], declared["core_fleet"]) if "CORE" in self.fleets else None,
        }

    def _configurations(self, declared: Sequence[Values]) -> Sequence[Values]:
        launched = from_api(self.live.described.get("Configurations", []))
        nodes = self.fleets["MASTER"]["InstanceTypeSpecifications"][0] if self.has_fleets else self.group("MASTER")
        primary = from_api((nodes or {}).get("Configurations", []))
        wanted = flatten(declared)
        return declared if unmask(flatten([*launched, *primary]), wanted) == wanted else [*launched, *primary]

    def _first_steps(self, count: int) -> list[Values]:
        """Steps that were added later are no part of the declaration."""
        newest_first = self._list(self._emr.list_steps, "Steps") if count else []
        return [
            {
                "name": step["Name"],
                "jar": step["Config"]["Jar"],
                "main_class": step["Config"].get("MainClass"),
                "args": step["Config"].get("Args"),
                "action_on_failure": step["ActionOnFailure"],
            }
            for step in newest_first[::-1][:count]
        ]

    def _list(self, call: Any, key: str) -> list[Described]:
        return list(every(call, key, "Marker", ClusterId=self.live.id))


def volumes(node: Described, declared: Sequence[Values]) -> Sequence[Values]:
    """EMR lists each volume of a node by itself, and fills in speeds that were not declared."""
    specifications = [device["VolumeSpecification"] for device in node.get("EbsBlockDevices", [])]
    found = [
        {
            "size": one["SizeInGB"],
            "volume_type": one["VolumeType"],
            "count": 1,
            "iops": one.get("Iops"),
            "throughput": one.get("Throughput"),
        }
        for one in specifications
    ]
    if not is_known(declared):
        return found
    unmatched = list(found)
    for volume in [one for one in declared for _ in range(one["count"])]:
        wanted = {key: value for key, value in volume.items() if key != "count" and value is not None}
        match = next((one for one in unmatched if wanted.items() <= one.items()), None)
        if match is None:
            return found
        unmatched.remove(match)
    return found if unmatched else declared


def has_other_volumes(node: Described, wanted: Values, before: Values | None) -> bool:
    """Declaring none means EMR's own, whatever they are, unless the node has those that were declared before."""
    if wanted["volumes"]:
        return bool(volumes(node, wanted["volumes"]) != wanted["volumes"])
    return bool(before and before["volumes"] and volumes(node, before["volumes"]) == before["volumes"])


def reason_of(described: Described) -> str:
    """EMR's code and message for the state of a cluster, group or fleet."""
    reason = described["Status"].get("StateChangeReason", {})
    return ": ".join(reason[key] for key in ("Code", "Message") if reason.get(key))


def read_fleet(fleet: Described, declared: Values | None) -> Values:
    specifications = sorted(fleet["InstanceTypeSpecifications"], key=lambda one: one["InstanceType"])
    wanted = declared["volumes"] if declared else []
    return {
        "instance_types": [
            {"instance_type": one["InstanceType"], "weight": one.get("WeightedCapacity", 1)} for one in specifications
        ],
        "on_demand_capacity": fleet.get("TargetOnDemandCapacity", 0),
        "spot_capacity": fleet.get("TargetSpotCapacity", 0),
        # With none declared, a node has whatever EMR gives its instance type.
        "volumes": volumes(specifications[0], wanted) if wanted else [],
    }
