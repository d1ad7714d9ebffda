"""Repairs the drift that is known to be safe to repair, for a DriftCheck with `fix=True`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ..kinds import KINDS
from ..model import markers
from ..model.changes import TAGS_FIELD_NAME, FieldChange
from ..runtime.converge import update_until_as_declared
from ..runtime.decision import DestructiveWriteVerdict, WriteTrigger
from ..runtime.live import LiveResource
from ..runtime.manager import AnyResourceManager
from ..runtime.outcomes import RequestPending, RequestSucceeded
from ..runtime.selection import SelectedChanges, describe_destructive_change, select_changes_to_apply, verdict_on_change
from .account import Account
from .findings import DriftProblem, ResourceDrift
from .repair import drifted_property_paths, run_drift_repair_step
from .step_runner import ResourceOperation, ignore_progress, run_operations_until_deadline


class AutomaticDriftRepair:
    """The part of one resource's drift that a DriftCheck may repair without a user's approval."""

    def __init__(self, resource: ResourceDrift) -> None:
        self._resource = resource
        fixable = {
            path for finding in resource.findings if finding.is_fixable for path in drifted_property_paths(finding)
        }
        reasons = {
            change.path: self._reason_not_to_repair(change) for change in resource.changes if change.path in fixable
        }
        if reason := self._reason_to_repair_nothing():
            reasons = dict.fromkeys(fixable, reason)
        self.unrepaired_reason_by_path = {path: why for path, why in reasons.items() if why}
        """The reason why each drifted setting is not repaired, by the setting's path."""
        self.has_repairable_drift = bool(fixable - self.unrepaired_reason_by_path.keys())

    @property
    def repair_operation(self) -> ResourceOperation:
        declaration = self._resource.declaration
        return ResourceOperation(
            declaration.address,
            self._resource.manager,
            partial(run_drift_repair_step, declaration.stack, self._fix_safe_settings),
        )

    def _fix_safe_settings(self, manager: AnyResourceManager, live: LiveResource) -> RequestPending | RequestSucceeded:
        if not any(one.is_fixable and one.problem is DriftProblem.CHANGED for one in self._resource.findings):
            return RequestSucceeded(note=f"{live.name} has its markers again")
        return update_until_as_declared(manager, live, self._select_safe_changes)

    def _select_safe_changes(self, manager: AnyResourceManager, live: LiveResource) -> SelectedChanges:
        """Select the changes again at each step, since a change that was safe a moment ago may no longer be."""
        selection = select_changes_to_apply(manager, live, WriteTrigger.DRIFT_CHECK)
        selection.skipped_as_destructive += [
            change for change in selection.to_apply if self._reason_not_to_repair(change)
        ]
        selection.to_apply = [change for change in selection.to_apply if not self._reason_not_to_repair(change)]
        return selection

    def _reason_not_to_repair(self, change: FieldChange) -> str | None:
        """Return the reason why this change is unsafe to make automatically, or None if it is safe."""
        manager, live = self._resource.manager, self._resource.live
        if (
            live
            and verdict_on_change(manager, live, change, WriteTrigger.DRIFT_CHECK) is not DestructiveWriteVerdict.ALLOW
        ):
            return describe_destructive_change(change)
        if change.refusal_reason or change.field == TAGS_FIELD_NAME:
            return change.refusal_reason
        why: str | None = KINDS[manager.model.type_name].load("repairs:reason_not_to_repair")(change, manager.desired)
        return why

    def _reason_to_repair_nothing(self) -> str | None:
        stack, live = self._resource.declaration.stack, self._resource.live
        if stack.status.endswith("_FAILED"):
            return f"the stack is {stack.status}, so its declaration may be half applied"
        if live and markers.STACK_ID_TAG not in live.tags:
            return f"the permission to write rests on the tag {markers.STACK_ID_TAG}"
        return None


def run_automatic_repairs(account: Account, repairs: Sequence[AutomaticDriftRepair], *, until: float) -> dict[str, str]:
    """Run the repairs until `until`, and return a result message for each resource whose repair has ended."""
    ended = run_operations_until_deadline(until, account, [one.repair_operation for one in repairs], ignore_progress)
    return {
        job.label: one.notice if isinstance(one, RequestSucceeded) else f"The repair failed: {one.reason}"
        for job, one in ended
    }
