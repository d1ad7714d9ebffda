"""Runs the steps of resource operations until they finish, as the provider's state machine does in a deploy."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from botocore.exceptions import ClientError

from ..aws.errors import ACCESS_DENIED_PATTERN, aws_error_matches, describe_error
from ..runtime.errors import TerminalError
from ..runtime.manager import AnyResourceManager
from ..runtime.outcomes import RequestFailed, RequestPending, RequestSucceeded
from ..runtime.step import RequestStepFunction, run_request_step
from .account import Account
from .errors import CommandError

ProgressCallback = Callable[[str], None]


def ignore_progress(_message: str) -> None:
    """A progress callback that prints nothing."""


@dataclass(frozen=True)
class ResourceOperation:
    label: str
    manager: AnyResourceManager
    step_function: RequestStepFunction
    deleting: bool = False


def run_resource_operations(account: Account, jobs: Sequence[ResourceOperation], progress: ProgressCallback) -> None:
    """Interleave the jobs' steps until all jobs have ended. Then raise an error if any has failed."""
    ended = run_operations_until_deadline(math.inf, account, jobs, progress)
    if failures := [f"{job.label}: {outcome.reason}" for job, outcome in ended if isinstance(outcome, RequestFailed)]:
        raise CommandError(" ".join(failures))


def run_operations_until_deadline(
    until: float, account: Account, jobs: Sequence[ResourceOperation], progress: ProgressCallback
) -> list[tuple[ResourceOperation, RequestSucceeded | RequestFailed]]:
    """Run the operations until the time `until`, and return those that have ended, each with its outcome."""
    # The time limit starts now, so that time spent at a confirmation prompt does not count.
    jobs = [replace(job, manager=account.manager_with_new_deadline(job.manager)) for job in jobs]
    queue = [(account.clock(), index) for index in range(len(jobs))]
    last_messages: dict[int, str] = {}
    ended: list[tuple[ResourceOperation, RequestSucceeded | RequestFailed]] = []
    while queue and max(queue[0][0], account.clock()) < until:
        due, index = heapq.heappop(queue)
        account.sleep(max(due - account.clock(), 0))
        job = jobs[index]
        outcome = _run_operation_step(job)
        if isinstance(outcome, RequestSucceeded | RequestFailed):
            ended.append((job, outcome))
        if isinstance(outcome, RequestFailed):
            continue
        if isinstance(outcome, RequestPending):
            heapq.heappush(queue, (account.clock() + (outcome.seconds or 0), index))
        message = outcome.why if isinstance(outcome, RequestPending) else outcome.note
        if message != last_messages.get(index):
            last_messages[index] = message
            progress(f"{job.label}: {message}")
    return ended


def _run_operation_step(job: ResourceOperation) -> RequestPending | RequestSucceeded | RequestFailed:
    def work(manager: AnyResourceManager) -> RequestPending | RequestSucceeded:
        try:
            return job.step_function(manager)
        except CommandError as error:
            raise TerminalError(str(error)) from None
        except ClientError as error:
            # Access denied errors are not retried here, since the user's IAM policy is not new and need not propagate.
            if aws_error_matches(error, ACCESS_DENIED_PATTERN):
                raise TerminalError(f"{describe_error(error)}. Allow that action, then try again.") from None
            raise

    # Each poll gets a new resource manager, so that no cached AWS response is reused. The checkpoint is kept.
    return run_request_step(type(job.manager)(replace(job.manager.run)), work, deleting=job.deleting)
