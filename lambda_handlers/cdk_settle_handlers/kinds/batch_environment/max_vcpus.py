"""Batch refuses a maximum below the vCPUs that it has scaled to, and lets nobody else scale in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...model.changes import Change
from ...model.unknown import is_known
from ...runtime.journal_keys import NoticeKey
from ...runtime.live import Live
from ...runtime.outcomes import Wait
from ...runtime.run import Run
from .model import ComputeEnvironmentModel

ROLLBACK_SECONDS = 600
"""How long a rollback waits for Batch to scale in."""

_MAX_VCPUS_KEPT = NoticeKey("ceiling")


class MaxVcpusChange:
    """The `max_vcpus` that a request wants, beside what the environment has."""

    def __init__(self, run: Run[ComputeEnvironmentModel], live: Live) -> None:
        resources = live.described.get("computeResources", {})
        self._run, self._name, self._wanted = run, live.name, run.request.desired.max_vcpus
        self._scaled_to, self._maximum = resources.get("desiredvCpus", 0), resources.get("maxvCpus")
        self._minimum = resources.get("minvCpus", 0)

    @property
    def is_too_low(self) -> bool:
        return is_known(self._wanted) and self._wanted < self._scaled_to

    def holding_back(self, changes: Iterable[Change]) -> Iterator[Change]:
        """The rest goes first, since a lower minimum or `enabled=False` may be what lets Batch scale in."""
        for change in changes:
            if change.field != ComputeEnvironmentModel.max_vcpus.name or not self.is_too_low:
                yield change
            elif self._wanted < self._minimum and "min_vcpus" in self._run.request.desired.ignore_changes:
                why = f"min_vcpus, which ignore_changes names, is {self._minimum}. Lower that first."
                yield replace(change, refusal=why)
            elif not self._is_given_up:
                yield replace(change, last=True)

    def wait(self) -> Wait | None:
        if not self.is_too_low or self._maximum == self._wanted:
            return None
        state = f"{self._name} has {self._scaled_to} desired vCPUs"
        if self._is_given_up:
            self._run.notify(
                _MAX_VCPUS_KEPT, f"{state}, so max_vcpus stays at {self._maximum}. Reconcile it once it is idle."
            )
            return None
        until = "Batch has scaled in, which enabled=False hastens"
        return Wait(f"{state}, and max_vcpus cannot go to {self._wanted} until {until}", 10)

    @property
    def _is_given_up(self) -> bool:
        """A rollback that failed over this would wedge the stack."""
        run = self._run
        return run.rolling_back and run.elapsed >= min(ROLLBACK_SECONDS, run.request.desired.timeout / 2)
