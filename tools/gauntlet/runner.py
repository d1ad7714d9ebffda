"""Runs stages, two accounts at a time."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from enum import StrEnum
from threading import Event

from gauntlet.stage import Stage, Unmet
from gauntlet.trial import Trial

_ACCOUNTS_AT_ONCE = 2

Start = Callable[[], AbstractContextManager[Trial]]


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Result:
    stage: Stage
    verdict: Verdict
    seconds: float = 0
    evidence: str = ""
    caught: bool = False
    """Whether it failed in just the way that its control should make it."""


def run(chains: Sequence[Sequence[Stage]], start: Start, announce: Callable[[Result], None]) -> list[Result]:
    """The stages of a chain share an account, each going on from where the last one ended."""
    interrupted = Event()

    def follow(chain: Sequence[Stage]) -> list[Result]:
        results = []
        for result in _run_chain(chain, start, interrupted):
            announce(result)
            results.append(result)
        return results

    with ThreadPoolExecutor(_ACCOUNTS_AT_ONCE) as pool:
        try:
            return [result for results in pool.map(follow, chains) for result in results]
        finally:
            interrupted.set()


def _run_chain(chain: Sequence[Stage], start: Start, interrupted: Event) -> Iterator[Result]:
    with ExitStack() as account:
        trial = None
        for stage in chain:
            if interrupted.is_set():
                return
            began = time.monotonic()
            try:
                trial = trial or account.enter_context(start())
                evidence = stage.story(trial)
            except Exception as failure:
                verdict = Verdict.FAIL if trial else Verdict.NOT_RUN
                why = str(failure) if isinstance(failure, Unmet) else f"{type(failure).__name__}: {failure}"
                yield Result(stage, verdict, time.monotonic() - began, why, stage.is_symptom(failure))
                # What a failed stage leaves behind must not decide the next one.
                account.close()
                trial = None
            else:
                yield Result(stage, Verdict.PASS, time.monotonic() - began, evidence)
