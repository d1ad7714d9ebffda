"""Whether a change replaces a native resource, by its type's schema in CloudFormation's registry."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from botocore.exceptions import ClientError

from cdk_settle_handlers.aws.errors import describe_error, matches
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.model.types import Values

from . import natives
from .expressions import changed_paths
from .model import Action, Entry
from .symbols import is_fresh, is_symbolic

_CUSTOM = ("Custom::", "AWS::CloudFormation::CustomResource")


class Schemas:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._schemas: dict[str, Values | None] = {}
        self.gaps: list[str] = []

    def judged(self, update: Entry, before: Values, after: Values) -> Entry:
        """The update of a native resource, or the replacement that it is or may be."""
        changed = natives.changed_properties(update.differences)
        if update.type.startswith(_CUSTOM):
            reason = "its provider decides whether it is replaced."
            return replace(update, action=Action.MAY_REPLACE, forcing=changed, reason=reason)
        if (schema := self._schema(update.type)) is None:
            return replace(update, action=Action.MAY_REPLACE, forcing=changed, reason="its schema could not be read.")
        forcing = dict(_forcing(schema, changed, before, after))
        if certain := [name for name, is_certain in forcing.items() if is_certain]:
            stays = "the old one is retained." if after.get("UpdateReplacePolicy") == "Retain" else None
            return replace(update, action=Action.REPLACE, forcing=certain, reason=stays)
        return replace(update, action=Action.MAY_REPLACE, forcing=list(forcing)) if forcing else update

    def _schema(self, type_name: str) -> Values | None:
        if type_name not in self._schemas:
            try:
                found = self._account.aws.client("cloudformation").describe_type(Type="RESOURCE", TypeName=type_name)
                self._schemas[type_name] = json.loads(found["Schema"])
            except ClientError as error:
                if not matches(error, "^(AccessDenied|TypeNotFound|CFNRegistry)"):
                    raise
                self._schemas[type_name] = None
                self.gaps.append(f"which changes replace an {type_name}. {describe_error(error)}.")
        return self._schemas[type_name]


def _forcing(schema: Values, changed: Sequence[str], before: Values, after: Values) -> Iterator[tuple[str, bool]]:
    """The changed properties that can force a replacement, each with whether it certainly does."""
    always = schema.get("createOnlyProperties", [])
    if "handlers" in schema and "update" not in schema["handlers"]:
        always = [f"/properties/{name}" for name in changed]
    for pointer in (*always, *schema.get("conditionalCreateOnlyProperties", [])):
        path = pointer.split("/")[2:]
        old, new = _at(before, path), _at(after, path)
        if unknowns := [unknown for _, unknown in changed_paths(old, new)]:
            # Two symbols may stand for one value, and a new item of a list need not replace anything.
            differs = is_fresh(new) or not (all(unknowns) or is_symbolic([old, new]) or "*" in path)
            yield ".".join(path), differs and pointer in always


def _at(value: Any, path: Sequence[str]) -> Any:
    """A value that is unknown as a whole stands for each of its parts."""
    if path and isinstance(value, list):
        rest = path[1:] if path[0] == "*" else path
        return [part for item in value if (part := _at(item, rest)) is not None] or None
    return _at(value.get(path[0]), path[1:]) if path and isinstance(value, Mapping) else value
