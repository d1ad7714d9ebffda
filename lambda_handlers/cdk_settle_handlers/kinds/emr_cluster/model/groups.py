"""The nested records that describe EMR instance groups."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....model.bindings import RequestPath, ResponsePath
from ....model.fields import Model, Record, field
from ....model.types import Boolean, Integer
from ....model.undeclared import unset
from .auto_scaling import AutoScalingPolicy
from .records import (
    AMI_ID,
    DEFAULT_INSTANCE_TYPE,
    INSTANCE_TYPE,
    MAX_NODES,
    PRINTABLE_NAME,
    VOLUMES,
    bid_price_field,
    ebs_optimized_field,
    normalize_volumes,
    own_configurations_field,
)

YARN_DECOMMISSION_SECONDS = 3600


def _none_if_detached(policy: Mapping[str, Any]) -> Mapping[str, Any] | None:
    return None if policy.get("Status", {}).get("State") in ("DETACHING", "DETACHED") else policy


class GroupOptions(Model):
    name = field(PRINTABLE_NAME, "The name of the group.", api="Name", aws_default=unset)
    bid_price = bid_price_field()
    custom_ami_id = field(AMI_ID, "The machine image of the group's nodes.", api="CustomAmiId", aws_default=unset)
    ebs_optimized = ebs_optimized_field()
    configurations = own_configurations_field()
    auto_scaling_policy = field(
        Record(AutoScalingPolicy),
        "The rules by which the group scales.",
        create="AutoScalingPolicy",
        read=ResponsePath("AutoScalingPolicy", parse=_none_if_detached),
        aws_default=unset,
    )
    decommission_timeout = field(
        Integer(0, 604_800, "seconds"),
        "How long a shrink waits for the tasks on a node.",
        read="ShrinkPolicy.DecommissionTimeout",
        aws_default=lambda _: YARN_DECOMMISSION_SECONDS,
    )

    def create_only_settings(self, default_name: str) -> GroupOptions | None:
        """Return the settings that EMR cannot update on an existing group, or None if all have their defaults."""
        fixed = GroupOptions(
            name=None if self.name == default_name else self.name,
            bid_price=self.bid_price,
            custom_ami_id=self.custom_ami_id,
            ebs_optimized=self.ebs_optimized or None,
        )
        return fixed if fixed.without_defaults() else None


class InstanceGroup(GroupOptions):
    name = field(PRINTABLE_NAME, "The name that identifies the group within its cluster.", required=True, api="Name")
    instance_type = field(
        INSTANCE_TYPE, "The EC2 instance type of the group's nodes.", default=DEFAULT_INSTANCE_TYPE, api="InstanceType"
    )
    instance_count = field(
        Integer(0, MAX_NODES),
        "The number of nodes in the group.",
        default=1,
        create="InstanceCount",
        read="RequestedInstanceCount",
    )
    spot = field(
        Boolean(),
        "Whether the group's nodes are Spot instances.",
        default=False,
        create=RequestPath("Market", lambda group: "SPOT" if group.spot else "ON_DEMAND"),
        read=ResponsePath("Market", parse=lambda market: market == "SPOT"),
    )
    volumes = field(
        VOLUMES,
        "The EBS volumes to attach to each node of the group.",
        default=[],
        create="EbsConfiguration.EbsBlockDeviceConfigs",
        read="EbsBlockDevices",
        normalizer=normalize_volumes,
    )
