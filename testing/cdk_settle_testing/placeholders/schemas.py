"""Decides from CloudFormation's resource type schemas whether a change of properties replaces a resource."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from cdk_settle_testing.api.resource_schemas import describe_type
from cdk_settle_testing.cloudformation.records import Json
from cdk_settle_testing.errors import AwsError


def change_requires_replacement(region: str, type_name: str, old: Json, new: Json) -> bool:
    if (schema := _resource_type_schema(region, type_name)) is None:
        return False
    if "handlers" in schema and "update" not in schema["handlers"]:
        return old != new
    return _differ_at_json_pointers(schema.get("createOnlyProperties", []), old, new)


def change_may_require_replacement(region: str, type_name: str, old: Json, new: Json) -> bool:
    """Return whether the change might replace the resource: its schema says "conditional", or it has no schema."""
    if (schema := _resource_type_schema(region, type_name)) is None:
        return old != new
    return _differ_at_json_pointers(schema.get("conditionalCreateOnlyProperties", []), old, new)


@cache
def _resource_type_schema(region: str, type_name: str) -> Json | None:
    try:
        return dict(json.loads(describe_type(region, {"TypeName": type_name})["Schema"]))
    except AwsError:
        return None


def _differ_at_json_pointers(pointers: Sequence[str], old: Json, new: Json) -> bool:
    paths = (pointer.split("/")[2:] for pointer in pointers)
    return any(_value_at_path(old, path) != _value_at_path(new, path) for path in paths)


def _value_at_path(value: Any, path: Sequence[str]) -> Any:
    if path and isinstance(value, list):
        rest = path[1:] if path[0] == "*" else path
        return [part for item in value if (part := _value_at_path(item, rest)) is not None] or None
    return _value_at_path(value.get(path[0]), path[1:]) if path and isinstance(value, dict) else value
