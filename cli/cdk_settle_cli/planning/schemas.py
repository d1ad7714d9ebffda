"""Decides whether a change replaces a native resource, from its type's schema in the CloudFormation registry."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from botocore.exceptions import ClientError

from cdk_settle_handlers.aws.errors import aws_error_matches, describe_error
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.model.types import ValuesByName

from . import native_resources
from .expressions import changed_property_paths
from .model import PlanAction, PlanEntry
from .placeholders import contains_id_generated_by_deploy, contains_placeholder

_CUSTOM_RESOURCE_TYPE_PREFIXES = ("Custom::", "AWS::CloudFormation::CustomResource")


class ResourceTypeSchemas:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._schemas: dict[str, ValuesByName | None] = {}
        self.not_checked: list[str] = []

    def classify_as_update_or_replacement(
        self, update: PlanEntry, before: ValuesByName, after: ValuesByName
    ) -> PlanEntry:
        """Turn the entry of an update into "replace" or "may replace" where the schema says so."""
        changed = native_resources.changed_property_names(update.differences)
        if update.type.startswith(_CUSTOM_RESOURCE_TYPE_PREFIXES):
            reason = "its provider decides whether it is replaced."
            return replace(update, action=PlanAction.MAY_REPLACE, forcing=changed, reason=reason)
        if (schema := self._fetch_schema(update.type)) is None:
            return replace(
                update, action=PlanAction.MAY_REPLACE, forcing=changed, reason="its schema could not be read."
            )
        forcing = dict(_properties_forcing_replacement(schema, changed, before, after))
        if certain := [name for name, is_certain in forcing.items() if is_certain]:
            stays = "the old one is retained." if after.get("UpdateReplacePolicy") == "Retain" else None
            return replace(update, action=PlanAction.REPLACE, forcing=certain, reason=stays)
        return replace(update, action=PlanAction.MAY_REPLACE, forcing=list(forcing)) if forcing else update

    def _fetch_schema(self, type_name: str) -> ValuesByName | None:
        if type_name not in self._schemas:
            try:
                found = self._account.aws.client("cloudformation").describe_type(Type="RESOURCE", TypeName=type_name)
                self._schemas[type_name] = json.loads(found["Schema"])
            except ClientError as error:
                if not aws_error_matches(error, "^(AccessDenied|TypeNotFound|CFNRegistry)"):
                    raise
                self._schemas[type_name] = None
                self.not_checked.append(f"which changes replace an {type_name}. {describe_error(error)}.")
        return self._schemas[type_name]


def _properties_forcing_replacement(
    schema: ValuesByName, changed: Sequence[str], before: ValuesByName, after: ValuesByName
) -> Iterator[tuple[str, bool]]:
    """Yield each changed property that can force a replacement, and whether it certainly does."""
    always = schema.get("createOnlyProperties", [])
    if "handlers" in schema and "update" not in schema["handlers"]:
        always = [f"/properties/{name}" for name in changed]
    for pointer in (*always, *schema.get("conditionalCreateOnlyProperties", [])):
        path = pointer.split("/")[2:]
        old, new = _value_at_schema_path(before, path), _value_at_schema_path(after, path)
        if unknowns := [unknown for _, unknown in changed_property_paths(old, new)]:
            # Replacement is uncertain if the values are unresolved and may be equal, or if a list only gains an item.
            differs = contains_id_generated_by_deploy(new) or not (
                all(unknowns) or contains_placeholder([old, new]) or "*" in path
            )
            yield ".".join(path), differs and pointer in always


def _value_at_schema_path(value: Any, path: Sequence[str]) -> Any:
    """The part of a value at a schema path. Every part of an unknown value is unknown."""
    if path and isinstance(value, list):
        rest = path[1:] if path[0] == "*" else path
        return [part for item in value if (part := _value_at_schema_path(item, rest)) is not None] or None
    return _value_at_schema_path(value.get(path[0]), path[1:]) if path and isinstance(value, Mapping) else value
