"""CloudFormation fails a deploy that changes or drops an export while another stack imports it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from cdk_settle_handlers.model.types import ValuesByName
from cdk_settle_handlers.model.unknown import is_fully_resolved

from .placeholders import ID_GENERATED_BY_DEPLOY


def find_changes_to_imported_exports(
    before: ValuesByName, after: ValuesByName, importers: Callable[[str], Sequence[str]]
) -> Iterator[tuple[bool, str]]:
    """For each imported export that may change, yield whether the change is certain, and a message."""
    wanted = values_by_export_name(after)
    for name, value in values_by_export_name(before).items():
        if not isinstance(name, str) or wanted.get(name) == value or not (users := ", ".join(importers(name))):
            continue
        is_certain = (
            wanted[name] is ID_GENERATED_BY_DEPLOY or is_fully_resolved(wanted[name])
            if name in wanted
            else is_fully_resolved(list(wanted))
        )
        advice = "Take it out of use there first." if is_certain else "If it changes, the deploy fails."
        yield is_certain, f"the export {name} cannot change or go while {users} imports it. {advice}"


def values_by_export_name(outputs: ValuesByName) -> dict[Any, Any]:
    return {one["Export"]["Name"]: one["Value"] for one in outputs.values() if one.get("Export")}
