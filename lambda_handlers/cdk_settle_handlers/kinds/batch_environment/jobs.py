"""Disables a compute environment before its deletion, and waits for its jobs to finish."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ...model import paths
from ...model.losses import DestructiveEffect, DestructiveEffectType, PermissionFromProps
from ...model.wording import list_first_few
from ...runtime.decision import WriteTrigger
from ...runtime.journal_keys import JournalEventKey
from ...runtime.live import LifecyclePhase, LiveResource
from ...runtime.obstacles import DeleteBlocker
from ...runtime.outcomes import PollAgain
from ...runtime.run import RequestContext
from .backing_cluster import BatchEcsCluster
from .model import ComputeEnvironmentModel
from .queues import AttachedJobQueues

_EVENTUAL_CONSISTENCY_SECONDS = 10

_DISABLE_CALL_SENT = JournalEventKey("disable {}")


class UnfinishedBatchJobs(DeleteBlocker[ComputeEnvironmentModel]):
    def __init__(
        self, run: RequestContext[ComputeEnvironmentModel], live: LiveResource, queues: AttachedJobQueues
    ) -> None:
        super().__init__(run, live)
        self._queues = queues

    @cached_property
    def running_jobs_summary(self) -> str | None:
        """A description of the running jobs for messages, or None if no job is running."""
        if count := BatchEcsCluster(self.run, self.live).task_count:
            names = list_first_few(self._queues.running_jobs()) or "tasks that are starting or stopping"
            return f"{count} running {'job' if count == 1 else 'jobs'} ({names})"
        # Batch does not report an EKS job's environment, but an environment with 0 desired vCPUs runs no job.
        has_nodes = "eksConfiguration" in self.live.described and self._compute_resources.get("desiredvCpus")
        possibly_running_eks_job_names = self._queues.possibly_running_eks_job_names() if has_nodes else []
        return (
            f"nodes that may be running {list_first_few(possibly_running_eks_job_names)}"
            if possibly_running_eks_job_names
            else None
        )

    def destructive_effects(self, situation: WriteTrigger) -> Iterator[DestructiveEffect]:
        """Report the running jobs, which end when CloudFormation deletes their queue or a role that they use."""
        if self.running_jobs_summary:
            is_asked_for = self._queues.are_attached and self._queues.may_be_deleted
            ends_with_queues = situation in (WriteTrigger.REMOVAL, WriteTrigger.DESTROY) and self._queues.are_attached
            yield DestructiveEffect(
                DestructiveEffectType.ENDS_WORK,
                self.running_jobs_summary,
                "Let its jobs finish, or terminate them",
                "delete_job_queues=True" if ends_with_queues else "",
                PermissionFromProps.GIVEN if is_asked_for else PermissionFromProps.UNSPECIFIED,
                ends_by_itself=True,
            )

    def clear(self) -> PollAgain | None:
        self.stop_accepting_work()
        if self.live.described.get("state") != "DISABLED":
            return PollAgain(f"disabling {self.live.name}")
        # Deleting an environment that has running jobs would end the jobs, or make the environment INVALID.
        return (
            PollAgain(f"{self.live.name} is disabled, and waits for {self.running_jobs_summary}", 10)
            if self.running_jobs_summary
            else None
        )

    def stop_accepting_work(self) -> None:
        """Disable the environment and let it scale in, unless a job queue is still attached to it."""
        live, event = self.live, _DISABLE_CALL_SENT.of(self.live.name)
        if (
            self._queues.are_attached
            or live.phase is LifecyclePhase.CHANGING
            or self.run.was_recorded_within_seconds(event, _EVENTUAL_CONSISTENCY_SECONDS)
        ):
            return
        change = {"state": "DISABLED"} if live.described.get("state") != "DISABLED" else self._scale_to_zero_request()
        if change:
            self.run.aws.client("batch").update_compute_environment(computeEnvironment=live.arn, **change)
            self.run.record_in_checkpoint(event)

    def _scale_to_zero_request(self) -> dict[str, Any]:
        """Build an update that releases idle EKS nodes, so that the delete does not wait for unrelated jobs."""
        change: dict[str, Any] = {}
        if "eksConfiguration" in self.live.described and self.running_jobs_summary:
            for path in ("minvCpus", "scalingPolicy.minScaleDownDelayMinutes"):
                if paths.get_at_path(self._compute_resources, path):
                    paths.set_at_path(change, f"computeResources.{path}", 0)
        return change

    @property
    def _compute_resources(self) -> dict[str, Any]:
        return dict(self.live.described.get("computeResources", {}))
