"""The nested records that describe EMR instance groups."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....model.bindings import ApiRequestPath, ApiResponsePath
from ....model.fields import NestedModelType, SettingsModel, field
from ....model.types import BooleanType, IntegerType
from ....model.undeclared import reset_to_none_after_removal
from .auto_scaling import AutoScalingPolicy
from .records import (
    AMI_ID_FORMAT,
    DEFAULT_INSTANCE_TYPE,
    EBS_VOLUME_LIST_FORMAT,
    INSTANCE_TYPE_FORMAT,
    MAX_NODES,
    PRINTABLE_NAME_FORMAT,
    bid_price_field,
    ebs_optimized_field,
    node_configurations_field,
    normalize_volumes,
)

YARN_DECOMMISSION_SECONDS = 3600


def _scaling_policy_unless_detached(policy: Mapping[str, Any]) -> Mapping[str, Any] | None:
    return None if policy.get("Status", {}).get("State") in ("DETACHING", "DETACHED") else policy


class InstanceGroupOptions(SettingsModel):
    name = field(
        PRINTABLE_NAME_FORMAT, "The name of the group.", api="Name", default_after_removal=reset_to_none_after_removal
    )
    bid_price = bid_price_field()
    custom_ami_id = field(
        AMI_ID_FORMAT,
        "The machine image of the group's nodes.",
        api="CustomAmiId",
        default_after_removal=reset_to_none_after_removal,
    )
    ebs_optimized = ebs_optimized_field()
    configurations = node_configurations_field()
    auto_scaling_policy = field(
        NestedModelType(AutoScalingPolicy),
        "The rules by which the group scales.",
        create="AutoScalingPolicy",
        read=ApiResponsePath("AutoScalingPolicy", parse=_scaling_policy_unless_detached),
        default_after_removal=reset_to_none_after_removal,
    )
    decommission_timeout = field(
        IntegerType(0, 604_800, "seconds"),
        "How long a shrink waits for the tasks on a node.",
        read="ShrinkPolicy.DecommissionTimeout",
        default_after_removal=lambda _: YARN_DECOMMISSION_SECONDS,
    )

    def create_only_settings(self, default_name: str) -> InstanceGroupOptions | None:
        """Return the settings that EMR cannot update on an existing group, or None if all have their defaults."""
        fixed = InstanceGroupOptions(
            name=None if self.name == default_name else self.name,
            bid_price=self.bid_price,
            custom_ami_id=self.custom_ami_id,
            ebs_optimized=self.ebs_optimized or None,
        )
        return fixed if fixed.without_defaults() else None


class InstanceGroup(InstanceGroupOptions):
    name = field(
        PRINTABLE_NAME_FORMAT, "The name that identifies the group within its cluster.", required=True, api="Name"
    )
    instance_type = field(
        INSTANCE_TYPE_FORMAT,
        "The EC2 instance type of the group's nodes.",
        default=DEFAULT_INSTANCE_TYPE,
        api="InstanceType",
    )
    instance_count = field(
        IntegerType(0, MAX_NODES),
        "The number of nodes in the group.",
        default=1,
        create="InstanceCount",
        read="RequestedInstanceCount",
    )
    spot = field(
        BooleanType(),
        "Whether the group's nodes are Spot instances.",
        default=False,
        create=ApiRequestPath("Market", lambda group: "SPOT" if group.spot else "ON_DEMAND"),
        read=ApiResponsePath("Market", parse=lambda market: market == "SPOT"),
    )
    volumes = field(
        EBS_VOLUME_LIST_FORMAT,
        "The EBS volumes to attach to each node of the group.",
        default=[],
        create="EbsConfiguration.EbsBlockDeviceConfigs",
        read="EbsBlockDevices",
        normalizer=normalize_volumes,
    )
