"""Makes `cdk diff` show a replacement. To CloudFormation, any change of a custom resource is an update.

The marker is a free resource whose id holds a digest of what cannot change in place. When that changes, the diff has
one marker removed and another added.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from aws_cdk import CfnResource
from constructs import Construct

from cdk_settle_handlers.model.markers import short_hash
from cdk_settle_handlers.model.resource import MARKER_ID, MARKER_TYPE, ResourceModel
from cdk_settle_handlers.model.types import ListOf, Values

from ..props.tokens import is_intrinsic


def as_written(model: type[ResourceModel], resolved: Values) -> ResourceModel:
    """A declaration in which text stands for each expression, so that equal expressions mean the same."""
    lists = {one.wire_name for one in model.fields.values() if isinstance(one.type, ListOf)}
    wire = {name: [value] if name in lists and is_intrinsic(value) else value for name, value in resolved.items()}
    return model.decode_leniently({name: _with_stand_ins(value) for name, value in wire.items()})


def marker_id(declaration: ResourceModel, also: object) -> str:
    parts = (declaration.fingerprint(), json.dumps([declaration.fixed_name, also], sort_keys=True))
    return MARKER_ID + short_hash(*parts, length=8)


def add_marker(construct: Construct, id: str) -> CfnResource:
    return CfnResource(construct, id, type=MARKER_TYPE)


def _with_stand_ins(value: Any) -> Any:
    if is_intrinsic(value):
        match value:
            case {"Fn::Join": [str(glue), list(parts)]}:
                return glue.join(str(_with_stand_ins(part)) for part in parts)
        return short_hash(json.dumps(value, sort_keys=True), length=16)
    if isinstance(value, Mapping):
        return {key: _with_stand_ins(item) for key, item in value.items()}
    return [_with_stand_ins(item) for item in value] if isinstance(value, list | tuple) else value
