"""Finds deletions that cannot be ruled out before the deploy. Only a plan made for a check lists them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cdk_settle_handlers.deployed.findings import ResourceDrift

from . import native_resources
from .model import Action, PlanEntry
from .removals import plan_removal


def if_condition_is_false(condition: str, removed: Sequence[PlanEntry]) -> list[PlanEntry]:
    """`removed` has the plan entries that apply if the condition turns out to be false."""
    return _as_may_delete(removed, f"it goes if the condition {condition} is false, which is only known in the deploy.")


def if_another_is_adopted(entries: Sequence[PlanEntry], deployed: ResourceDrift, *, retained: bool) -> list[PlanEntry]:
    if not any(entry.action is Action.ADOPT and entry.id is None for entry in entries):
        return []
    return _as_may_delete([plan_removal(deployed, retained=retained)], "it goes if the construct adopts another.")


def if_nested_template_is_missing(update: PlanEntry) -> list[PlanEntry]:
    """A nested stack whose template is not in the assembly may replace or delete any of its resources."""
    if not set(native_resources.changed_properties(update.differences)) & {"TemplateURL", "Parameters"}:
        return [update]
    why = "its template is not in the assembly, so its resources may be"
    return [
        replace(update, action=Action.MAY_REPLACE, reason=f"{why} replaced."),
        replace(update, action=Action.MAY_DELETE, differences=[], reason=f"{why} deleted."),
    ]


def _as_may_delete(removed: Sequence[PlanEntry], why: str) -> list[PlanEntry]:
    return [replace(entry, action=Action.MAY_DELETE, reason=why) for entry in removed if entry.action is Action.DELETE]
