"""Fn::GetAtt values that only repeat a property, and that MiniStack's handlers leave out."""

from collections.abc import Callable
from functools import partial
from typing import Any

from local_cloud.resource_types.base import HANDLERS, Provisioned

_REPEATED = {
    "AWS::EC2::VPC": ("CidrBlock",),
    "AWS::EC2::Subnet": ("CidrBlock", "VpcId"),
}


def add_repeated_properties() -> None:
    for kind, names in _REPEATED.items():
        for action, position in (("create", 1), ("update", 2)):
            HANDLERS[kind][action] = partial(_with_properties, HANDLERS[kind][action], position, names)


def _with_properties(
    handler: Callable[..., Provisioned], position: int, names: tuple[str, ...], *args: Any
) -> Provisioned:
    physical_id, attributes = handler(*args)
    return physical_id, {name: args[position][name] for name in names if name in args[position]} | attributes
