"""The jobs that run in an environment. No delete ends one: it disables the environment, and waits."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ...model import paths
from ...model.losses import Loss, LossType, PropConsent
from ...model.wording import list_first_few
from ...runtime.decision import WriteSituation
from ...runtime.journal_keys import EventKey
from ...runtime.live import Live, Phase
from ...runtime.obstacles import Obstacle
from ...runtime.outcomes import Wait
from ...runtime.run import Run
from .backing_cluster import BackingCluster
from .model import ComputeEnvironmentModel
from .queues import Queues

_SHOW_SECONDS = 10

_DISABLE_SENT = EventKey("disable {}")


class UnfinishedJobs(Obstacle[ComputeEnvironmentModel]):
    def __init__(self, run: Run[ComputeEnvironmentModel], live: Live, queues: Queues) -> None:
        super().__init__(run, live)
        self._queues = queues

    @cached_property
    def running(self) -> str | None:
        """Some of them, in words."""
        if count := BackingCluster(self.run, self.live).task_count:
            names = list_first_few(self._queues.running_jobs()) or "tasks that are starting or stopping"
            return f"{count} running {'job' if count == 1 else 'jobs'} ({names})"
        # A job on EKS does not tell its environment. But one that has scaled in to nothing runs none.
        has_nodes = "eksConfiguration" in self.live.described and self._resources.get("desiredvCpus")
        pods = self._queues.pods() if has_nodes else []
        return f"nodes that may be running {list_first_few(pods)}" if pods else None

    def losses(self, situation: WriteSituation) -> Iterator[Loss]:
        """CloudFormation ends them when it deletes their queue, or a role that they use."""
        if self.running:
            is_asked_for = self._queues.are_attached and self._queues.may_be_deleted
            ends_with_queues = (
                situation in (WriteSituation.REMOVAL, WriteSituation.DESTROY) and self._queues.are_attached
            )
            yield Loss(
                LossType.ENDS_WORK,
                self.running,
                "Let its jobs finish, or terminate them",
                "delete_job_queues=True" if ends_with_queues else "",
                PropConsent.GIVEN if is_asked_for else PropConsent.DEFAULT,
                ends_by_itself=True,
            )

    def clear(self) -> Wait | None:
        self.stop_accepting_work()
        if self.live.described.get("state") != "DISABLED":
            return Wait(f"disabling {self.live.name}")
        # Deleting it under running jobs would end them, or turn it INVALID.
        return Wait(f"{self.live.name} is disabled, and waits for {self.running}", 10) if self.running else None

    def stop_accepting_work(self) -> None:
        """An environment that still serves a queue stays as it is."""
        live, event = self.live, _DISABLE_SENT.of(self.live.name)
        if self._queues.are_attached or live.phase is Phase.SETTLING or self.run.happened_within(event, _SHOW_SECONDS):
            return
        change = {"state": "DISABLED"} if live.described.get("state") != "DISABLED" else self._without_idle_nodes()
        if change:
            self.run.aws.client("batch").update_compute_environment(computeEnvironment=live.arn, **change)
            self.run.record(event)

    def _without_idle_nodes(self) -> dict[str, Any]:
        """On EKS, idle nodes would hold the delete up for the jobs of other environments."""
        change: dict[str, Any] = {}
        if "eksConfiguration" in self.live.described and self.running:
            for path in ("minvCpus", "scalingPolicy.minScaleDownDelayMinutes"):
                if paths.get(self._resources, path):
                    paths.put(change, f"computeResources.{path}", 0)
        return change

    @property
    def _resources(self) -> dict[str, Any]:
        return dict(self.live.described.get("computeResources", {}))
