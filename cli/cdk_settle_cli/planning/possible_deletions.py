"""Finds deletions that cannot be ruled out before the deploy. Only a plan made for a CI check lists them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cdk_settle_handlers.deployed.findings import ResourceDrift

from . import native_resources
from .model import PlanAction, PlanEntry
from .removals import plan_resource_removal


def deletions_if_condition_is_false(condition: str, removed: Sequence[PlanEntry]) -> list[PlanEntry]:
    """Mark the `removed` plan entries as possible deletions, since their condition is known only in the deploy."""
    return _mark_deletions_as_uncertain(
        removed, f"it goes if the condition {condition} is false, which is only known in the deploy."
    )


def possible_deletions_caused_by_adoption(
    entries: Sequence[PlanEntry], deployed: ResourceDrift, *, retained: bool
) -> list[PlanEntry]:
    if not any(entry.action is PlanAction.ADOPT_EXISTING and entry.id is None for entry in entries):
        return []
    return _mark_deletions_as_uncertain(
        [plan_resource_removal(deployed, retained=retained)], "it goes if the construct adopts another."
    )


def changes_if_nested_template_is_missing(update: PlanEntry) -> list[PlanEntry]:
    """A nested stack whose template is not in the assembly may replace or delete any of its resources."""
    if not set(native_resources.changed_property_names(update.differences)) & {"TemplateURL", "Parameters"}:
        return [update]
    why = "its template is not in the assembly, so its resources may be"
    return [
        replace(update, action=PlanAction.MAY_REPLACE, reason=f"{why} replaced."),
        replace(update, action=PlanAction.MAY_DELETE, differences=[], reason=f"{why} deleted."),
    ]


def _mark_deletions_as_uncertain(removed: Sequence[PlanEntry], why: str) -> list[PlanEntry]:
    return [
        replace(entry, action=PlanAction.MAY_DELETE, reason=why)
        for entry in removed
        if entry.action is PlanAction.DELETE
    ]
