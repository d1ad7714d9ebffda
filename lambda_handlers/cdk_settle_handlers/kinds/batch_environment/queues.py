"""The job queues that stand in the way of deleting an environment, and the jobs that they list."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice, product
from typing import TYPE_CHECKING, Any

from ...aws.client import paginate
from ...aws.errors import ignoring
from ...model.losses import Loss, LossType, PropConsent
from ...model.resource import RestrictedAction
from ...model.wording import list_first_few
from ...runtime.decision import WriteSituation
from ...runtime.journal_keys import EventKey, TimerKey
from ...runtime.obstacles import Effect, Obstacle
from ...runtime.outcomes import Wait
from .model import ComputeEnvironmentModel

if TYPE_CHECKING:
    from mypy_boto3_batch import BatchClient
    from mypy_boto3_batch.literals import JobStatusType

LINK_SECONDS = 120
"""How long a queue that has moved to another environment may still read as attached."""
_NAMED_JOBS = 6
_MISSING = r"job-queue/.* does not exist"

Queue = Mapping[str, Any]
Job = Mapping[str, Any]

_QUEUE_STILL_ATTACHED = TimerKey("queue link")

_QUEUE_CHANGED = EventKey("{}")


class Queues(Obstacle[ComputeEnvironmentModel]):
    """The job queues that are attached to an environment."""

    needs_force = True
    forced_by = (ComputeEnvironmentModel.delete_job_queues.name,)

    @property
    def are_attached(self) -> bool:
        return bool(self._attached)

    @property
    def may_be_deleted(self) -> bool:
        run = self.run
        return run.request.latest.delete_job_queues and not (
            run.forbids(RestrictedAction.DRAINING) or run.deletes_leftover
        )

    def losses(self, situation: WriteSituation) -> Iterator[Loss]:
        for queue in self._staying:
            yield Loss(
                LossType.ENDS_WORK,
                f"the job queue {queue['jobQueueName']}",
                "Take the environment out of that queue",
                "" if self.run.forbids(RestrictedAction.DRAINING) else "delete_job_queues=True",
                PropConsent.GIVEN if self.may_be_deleted else PropConsent.REQUIRED,
                physical_id=queue["jobQueueArn"],
                lag=LINK_SECONDS,
                calls=("DeleteJobQueue",),
            )

    def effects(self) -> Iterator[Effect]:
        return (Effect(f"delete the job queue {queue['jobQueueName']}") for queue in self._staying)

    def clear(self) -> Wait | None:
        if not self._attached:
            return None
        names = list_first_few([queue["jobQueueName"] for queue in self._attached])
        # A queue that has only just moved away must not be deleted for a link that it no longer has.
        if not self._staying or self.run.has_waited_less_than(_QUEUE_STILL_ATTACHED, 15):
            return Wait(f"{self.live.name} is still attached to job queue {names}")
        for queue in self._staying:
            self._delete(queue)
        return Wait(f"deleting job queue {names}")

    def running_jobs(self) -> list[str]:
        """A few of the environment's jobs, to name them. A job tells where it runs only through its task's ARN."""
        cluster = self.live.described["ecsClusterArn"].rpartition("/")[2]
        return _some(job for job in self._jobs("RUNNING") if f"/{cluster}/" in _task_arn(job))

    def pods(self) -> list[str]:
        """A few of the jobs that may run on an EKS environment. Such a job does not tell on which."""
        # The children of an array job are not listed, and their parent is PENDING while they run.
        jobs = (job for job in self._jobs("RUNNING", "STARTING", "PENDING") if "eksProperties" in job)
        return _some(job for job in jobs if job["status"] != "PENDING" or job.get("arrayProperties"))

    def _jobs(self, *statuses: JobStatusType) -> Iterator[Job]:
        for status, queue in product(statuses, self._attached or self._all):
            ids = []
            with ignoring(_MISSING):
                found = self._batch.list_jobs(jobQueue=queue["jobQueueArn"], jobStatus=status, maxResults=100)
                ids = [job["jobId"] for job in found["jobSummaryList"]]
            yield from self._batch.describe_jobs(jobs=ids)["jobs"] if ids else []

    @property
    def _batch(self) -> BatchClient:
        client: BatchClient = self.run.aws.client("batch")
        return client

    @cached_property
    def _all(self) -> list[Queue]:
        found = paginate(self._batch, "describe_job_queues")
        return [queue for queue in found if queue.get("status") != "DELETED"]

    @cached_property
    def _attached(self) -> list[Queue]:
        ours = (self.live.arn, self.live.name)
        return [
            queue
            for queue in self._all
            if any(entry["computeEnvironment"] in ours for entry in queue["computeEnvironmentOrder"])
        ]

    @property
    def _staying(self) -> list[Queue]:
        return [queue for queue in self._attached if queue.get("status") != "DELETING"]

    def _delete(self, queue: Queue) -> None:
        arn = queue["jobQueueArn"]
        if queue.get("status") in ("CREATING", "UPDATING") or self.run.happened_within(_QUEUE_CHANGED.of(arn), 5):
            return
        with ignoring(_MISSING):
            if queue["state"] == "ENABLED":
                self._batch.update_job_queue(jobQueue=arn, state="DISABLED")
            else:
                self._batch.delete_job_queue(jobQueue=arn)
        self.run.record(_QUEUE_CHANGED.of(arn))


def _task_arn(job: Job) -> str:
    return str(job.get("container", {}).get("taskArn", ""))


def _some(jobs: Iterable[Job]) -> list[str]:
    return [f"{job['jobName']} ({job['jobId']})" for job in islice(jobs, _NAMED_JOBS)]
