"""Runs the runtime's steps until they finish, as the provider's state machine does in a deploy."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from botocore.exceptions import ClientError

from ..aws.errors import DENIED, describe_error, matches
from ..runtime.errors import TerminalError
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Failed, Pending
from ..runtime.step import Work, step
from .account import Account
from .errors import CommandError

ProgressCallback = Callable[[str], None]


def ignore_progress(_message: str) -> None:
    """A progress callback that prints nothing."""


@dataclass(frozen=True)
class RuntimeJob:
    label: str
    manager: AnyManager
    work: Work
    deleting: bool = False


def run_jobs(account: Account, jobs: Sequence[RuntimeJob], progress: ProgressCallback) -> None:
    """Interleave the jobs' steps until all jobs have ended. Then raise an error if any has failed."""
    ended = run_jobs_until(math.inf, account, jobs, progress)
    if failures := [f"{job.label}: {outcome.reason}" for job, outcome in ended if isinstance(outcome, Failed)]:
        raise CommandError(" ".join(failures))


def run_jobs_until(
    until: float, account: Account, jobs: Sequence[RuntimeJob], progress: ProgressCallback
) -> list[tuple[RuntimeJob, Done | Failed]]:
    """Start no step after `until`. Return the jobs that have ended by then, each with its outcome."""
    # The time limit starts now, so that time spent at a confirmation prompt does not count.
    jobs = [replace(job, manager=account.restart_manager(job.manager)) for job in jobs]
    queue = [(account.clock(), index) for index in range(len(jobs))]
    last_messages: dict[int, str] = {}
    ended: list[tuple[RuntimeJob, Done | Failed]] = []
    while queue and max(queue[0][0], account.clock()) < until:
        due, index = heapq.heappop(queue)
        account.sleep(max(due - account.clock(), 0))
        job = jobs[index]
        outcome = _run_step(job)
        if isinstance(outcome, Done | Failed):
            ended.append((job, outcome))
        if isinstance(outcome, Failed):
            continue
        if isinstance(outcome, Pending):
            heapq.heappush(queue, (account.clock() + (outcome.seconds or 0), index))
        message = outcome.why if isinstance(outcome, Pending) else outcome.note
        if message != last_messages.get(index):
            last_messages[index] = message
            progress(f"{job.label}: {message}")
    return ended


def _run_step(job: RuntimeJob) -> Pending | Done | Failed:
    def work(manager: AnyManager) -> Pending | Done:
        try:
            return job.work(manager)
        except CommandError as error:
            raise TerminalError(str(error)) from None
        except ClientError as error:
            # The runtime would wait for a new IAM policy to propagate, but the user's policy is not new.
            if matches(error, DENIED):
                raise TerminalError(f"{describe_error(error)}. Allow that action, then try again.") from None
            raise

    # A manager caches what it reads, so each step gets a new one. The checkpoint carries over.
    return step(type(job.manager)(replace(job.manager.run)), work, deleting=job.deleting)
