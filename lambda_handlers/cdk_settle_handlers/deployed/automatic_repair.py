"""Repairs the drift that is known to be safe to repair, for a DriftCheck with `fix=True`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ..kinds import KINDS
from ..model import markers
from ..model.changes import TAGS, Change
from ..runtime.converge import settle
from ..runtime.decision import WriteSituation, WriteVerdict
from ..runtime.live import Live
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Pending
from ..runtime.selection import SelectedChanges, describe_loss, select, verdict_on
from .account import Account
from .findings import DriftProblem, ResourceDrift
from .repair import drifted_paths, repair_step
from .step_runner import RuntimeJob, ignore_progress, run_jobs_until


class AutomaticRepair:
    """The part of one resource's drift that a DriftCheck may repair without a user's approval."""

    def __init__(self, resource: ResourceDrift) -> None:
        self._resource = resource
        fixable = {path for finding in resource.findings if finding.is_fixable for path in drifted_paths(finding)}
        reasons = {
            change.path: self._reason_not_to_repair(change) for change in resource.changes if change.path in fixable
        }
        if reason := self._reason_to_repair_nothing():
            reasons = dict.fromkeys(fixable, reason)
        self.not_repaired = {path: why for path, why in reasons.items() if why}
        """Why a difference is not repaired, by its path."""
        self.has_work = bool(fixable - self.not_repaired.keys())

    @property
    def job(self) -> RuntimeJob:
        declaration = self._resource.declaration
        return RuntimeJob(
            declaration.address,
            self._resource.manager,
            partial(repair_step, declaration.stack, self._fix_safe_settings),
        )

    def _fix_safe_settings(self, manager: AnyManager, live: Live) -> Pending | Done:
        if not any(one.is_fixable and one.problem is DriftProblem.CHANGED for one in self._resource.findings):
            return Done(note=f"{live.name} has its markers again")
        return settle(manager, live, self._select_safe_changes)

    def _select_safe_changes(self, manager: AnyManager, live: Live) -> SelectedChanges:
        """Select the changes again at each step, since a change that was safe a moment ago may no longer be."""
        selection = select(manager, live, WriteSituation.DRIFT_CHECK)
        selection.withheld += [change for change in selection.to_make if self._reason_not_to_repair(change)]
        selection.to_make = [change for change in selection.to_make if not self._reason_not_to_repair(change)]
        return selection

    def _reason_not_to_repair(self, change: Change) -> str | None:
        """Why the change is unsafe, or None. Both the runtime and the resource's kind must allow it."""
        manager, live = self._resource.manager, self._resource.live
        if live and verdict_on(manager, live, change, WriteSituation.DRIFT_CHECK) is not WriteVerdict.ALLOW:
            return describe_loss(change)
        if change.refusal or change.field == TAGS:
            return change.refusal
        why: str | None = KINDS[manager.model.type_name].load("repairs:reason_not_to_repair")(change, manager.desired)
        return why

    def _reason_to_repair_nothing(self) -> str | None:
        stack, live = self._resource.declaration.stack, self._resource.live
        if stack.status.endswith("_FAILED"):
            return f"the stack is {stack.status}, so its declaration may be half applied"
        if live and markers.STACK not in live.tags:
            return f"the permission to write rests on the tag {markers.STACK}"
        return None


def run_automatic_repairs(account: Account, repairs: Sequence[AutomaticRepair], *, until: float) -> dict[str, str]:
    """Return a message for each address whose repair ended by `until`. AWS or the next check finishes the rest."""
    ended = run_jobs_until(until, account, [one.job for one in repairs], ignore_progress)
    return {
        job.label: one.notice if isinstance(one, Done) else f"The repair failed: {one.reason}" for job, one in ended
    }
