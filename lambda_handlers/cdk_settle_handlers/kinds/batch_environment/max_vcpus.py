"""Lowers `max_vcpus`. Batch rejects a maximum below the desired vCPUs, and only Batch itself can scale in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...model.changes import FieldChange
from ...model.unknown import is_fully_resolved
from ...runtime.journal_keys import UserNoticeKey
from ...runtime.live import LiveResource
from ...runtime.outcomes import PollAgain
from ...runtime.run import RequestContext
from .model import ComputeEnvironmentModel

ROLLBACK_SCALE_IN_WAIT_SECONDS = 600
"""The seconds that a rollback waits for Batch to scale in."""

_MAX_VCPUS_NOT_LOWERED_NOTICE = UserNoticeKey("ceiling")


class MaxVcpusChange:
    """Compares the declared `max_vcpus` with the number of vCPUs that Batch has scaled to."""

    def __init__(self, run: RequestContext[ComputeEnvironmentModel], live: LiveResource) -> None:
        resources = live.described.get("computeResources", {})
        self._run, self._name, self._declared_maximum = run, live.name, run.request.desired.max_vcpus
        self._scaled_to, self._maximum = resources.get("desiredvCpus", 0), resources.get("maxvCpus")
        self._minimum = resources.get("minvCpus", 0)

    @property
    def is_below_desired_vcpus(self) -> bool:
        return is_fully_resolved(self._declared_maximum) and self._declared_maximum < self._scaled_to

    def defer_until_scaled_in(self, changes: Iterable[FieldChange]) -> Iterator[FieldChange]:
        """Delay lowering `max_vcpus` until the other changes are made, because those may let Batch scale in."""
        for change in changes:
            if change.field != ComputeEnvironmentModel.max_vcpus.name or not self.is_below_desired_vcpus:
                yield change
            elif self._declared_maximum < self._minimum and "min_vcpus" in self._run.request.desired.ignore_changes:
                why = f"min_vcpus, which ignore_changes names, is {self._minimum}. Lower that first."
                yield replace(change, refusal_reason=why)
            elif not self._has_rollback_wait_expired:
                yield replace(change, apply_after_other_changes=True)

    def wait_for_scale_in(self) -> PollAgain | None:
        if not self.is_below_desired_vcpus or self._maximum == self._declared_maximum:
            return None
        state = f"{self._name} has {self._scaled_to} desired vCPUs"
        if self._has_rollback_wait_expired:
            self._run.add_user_notice(
                _MAX_VCPUS_NOT_LOWERED_NOTICE,
                f"{state}, so max_vcpus stays at {self._maximum}. Reconcile it once it is idle.",
            )
            return None
        until = "Batch has scaled in, which enabled=False hastens"
        return PollAgain(f"{state}, and max_vcpus cannot go to {self._declared_maximum} until {until}", 10)

    @property
    def _has_rollback_wait_expired(self) -> bool:
        """Whether a rollback has waited long enough for Batch to scale in.

        The rollback then goes on instead of failing.
        """
        run = self._run
        return run.rolling_back and run.elapsed >= min(ROLLBACK_SCALE_IN_WAIT_SECONDS, run.request.desired.timeout / 2)
