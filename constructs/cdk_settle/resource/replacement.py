"""Computes the hash of a resource's create-only settings, by which `cdk diff` shows a replacement."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from cdk_settle_handlers.model.markers import short_hash
from cdk_settle_handlers.model.resource import ResourceModel
from cdk_settle_handlers.model.types import ListType, ValuesByName

from ..props.tokens import is_intrinsic_function


def decode_properties_with_placeholders(model: type[ResourceModel], properties: ValuesByName) -> ResourceModel:
    """Decode template properties. Each intrinsic function becomes a string that is the same for equal functions."""
    lists = {one.cfn_property_name for one in model.fields.values() if isinstance(one.type, ListType)}
    wire = {
        name: [value] if name in lists and is_intrinsic_function(value) else value for name, value in properties.items()
    }
    return model.decode_leniently({name: _replace_intrinsics_with_placeholders(value) for name, value in wire.items()})


def hash_create_only_properties(declaration: ResourceModel, other_inputs: object) -> str:
    name_and_inputs = json.dumps([declaration.declared_name, other_inputs], sort_keys=True)
    return short_hash(declaration.fingerprint(), name_and_inputs, length=8)


def _replace_intrinsics_with_placeholders(value: Any) -> Any:
    if is_intrinsic_function(value):
        match value:
            case {"Fn::Join": [str(delimiter), list(parts)]}:
                return delimiter.join(str(_replace_intrinsics_with_placeholders(part)) for part in parts)
        return short_hash(json.dumps(value, sort_keys=True), length=16)
    if isinstance(value, Mapping):
        return {key: _replace_intrinsics_with_placeholders(item) for key, item in value.items()}
    return [_replace_intrinsics_with_placeholders(item) for item in value] if isinstance(value, list | tuple) else value
