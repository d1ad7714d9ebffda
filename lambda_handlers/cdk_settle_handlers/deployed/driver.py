"""Runs the runtime's steps to their end. In a deploy, the waiter does this."""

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

Progress = Callable[[str], None]


def silently(_news: str) -> None:
    """The progress callback of a caller that shows none."""


@dataclass(frozen=True)
class Job:
    label: str
    manager: AnyManager
    work: Work
    deleting: bool = False


def drive(account: Account, jobs: Sequence[Job], progress: Progress) -> None:
    """Take turns between the jobs, so that a slow one holds up no other. All run to their end, though some fail."""
    ended = drive_until(math.inf, account, jobs, progress)
    if failures := [f"{job.label}: {outcome.reason}" for job, outcome in ended if isinstance(outcome, Failed)]:
        raise CommandError(" ".join(failures))


def drive_until(
    until: float, account: Account, jobs: Sequence[Job], progress: Progress
) -> list[tuple[Job, Done | Failed]]:
    """Start no step after that time. Returns the jobs that have ended by then, each with its outcome."""
    # The time allowed starts now, however long the question was open.
    jobs = [replace(job, manager=account.afresh(job.manager)) for job in jobs]
    turns = [(account.clock(), index) for index in range(len(jobs))]
    last_news: dict[int, str] = {}
    ended: list[tuple[Job, Done | Failed]] = []
    while turns and max(turns[0][0], account.clock()) < until:
        due, index = heapq.heappop(turns)
        account.sleep(max(due - account.clock(), 0))
        job = jobs[index]
        outcome = _step(job)
        if isinstance(outcome, Done | Failed):
            ended.append((job, outcome))
        if isinstance(outcome, Failed):
            continue
        if isinstance(outcome, Pending):
            heapq.heappush(turns, (account.clock() + (outcome.seconds or 0), index))
        news = outcome.why if isinstance(outcome, Pending) else outcome.note
        if news != last_news.get(index):
            last_news[index] = news
            progress(f"{job.label}: {news}")
    return ended


def _step(job: Job) -> Pending | Done | Failed:
    def work(manager: AnyManager) -> Pending | Done:
        try:
            return job.work(manager)
        except CommandError as error:
            raise TerminalError(str(error)) from None
        except ClientError as error:
            # The runtime would wait for a new policy to spread, but the operator's is not new.
            if matches(error, DENIED):
                raise TerminalError(f"{describe_error(error)}. Allow that action, then try again.") from None
            raise

    # A manager caches what it reads, so each step gets a new one. The checkpoint carries over.
    return step(type(job.manager)(replace(job.manager.run)), work, deleting=job.deleting)
