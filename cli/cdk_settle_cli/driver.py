"""Runs the engine's steps to their end. In a deploy, the waiter does this."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from botocore.exceptions import ClientError

from cdk_settle_handlers.engine.aws import describe_error, matches
from cdk_settle_handlers.engine.kind import Kind
from cdk_settle_handlers.engine.outcomes import Done, Failed, Refused, Wait
from cdk_settle_handlers.engine.step import Work, step

from .account import Account
from .errors import CommandError

Progress = Callable[[str], None]


def silently(_news: str) -> None:
    """The progress callback of a caller that shows none."""


@dataclass(frozen=True)
class Job:
    label: str
    kind: Kind
    work: Work
    deleting: bool = False


def drive(account: Account, jobs: Sequence[Job], progress: Progress) -> None:
    """Take turns between the jobs, so that a slow one holds up no other. All run to their end, though some fail."""
    # The time allowed starts now, however long the question was open.
    jobs = [replace(job, kind=account.afresh(job.kind)) for job in jobs]
    turns = [(account.clock(), index) for index in range(len(jobs))]
    last_news: dict[int, str] = {}
    failures = []
    while turns:
        due, index = heapq.heappop(turns)
        account.sleep(max(due - account.clock(), 0))
        job = jobs[index]
        outcome = _step(job)
        if isinstance(outcome, Failed):
            failures.append(f"{job.label}: {outcome.reason}")
            continue
        if isinstance(outcome, Wait):
            heapq.heappush(turns, (account.clock() + (outcome.seconds or 0), index))
        news = outcome.why if isinstance(outcome, Wait) else outcome.note
        if news != last_news.get(index):
            last_news[index] = news
            progress(f"{job.label}: {news}")
    if failures:
        raise CommandError(" ".join(failures))


def _step(job: Job) -> Wait | Done | Failed:
    def work(kind: Kind) -> Wait | Done:
        try:
            return job.work(kind)
        except CommandError as error:
            raise Refused(str(error)) from None
        except ClientError as error:
            # The engine would wait for a new policy to spread, but the operator's is not new.
            if matches(error, r"^(AccessDenied|UnauthorizedOperation)"):
                raise Refused(f"{describe_error(error)}. Allow that action, then try again.") from None
            raise

    # A kind caches what it reads, so each step gets a new one. The memo carries over.
    return step(type(job.kind)(replace(job.kind.run)), work, deleting=job.deleting)
