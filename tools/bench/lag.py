"""How long after a resource is ready CloudFormation hears of it, and how many reads that takes."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import fmean, stdev

from bench.declarations import Json, template
from bench.emulation import LATENCY, emulated, succeeded
from bench.report import Row
from cdk_settle_testing import Timings

MAX_RATIO = 0.6
_BOOTSTRAPPING = 60


@dataclass(frozen=True)
class Schedule:
    """A model: look straight after the create call, then at a fixed interval, and answer at the first sight."""

    name: str
    seconds: int
    invocation: float = LATENCY
    """What it costs to start a look, or the answer."""

    def looks(self, settle: float) -> int:
        return 1 + math.ceil((settle - LATENCY) / self._period)

    def lag(self, settle: float) -> float:
        seen = LATENCY + (self.looks(settle) - 1) * self._period
        return seen + self.invocation + LATENCY - settle

    @property
    def _period(self) -> float:
        return self.seconds + self.invocation + LATENCY


CDK_PROVIDER = Schedule("CDK Provider's 5 s", 5)
CRHELPER = Schedule("crhelper's 2 min", 120)


@dataclass(frozen=True)
class Case:
    kind: str
    settles_in: tuple[int, int]
    draws: int
    fixed_poll: int
    timings: Callable[[float], Timings]
    tagged: bool = True

    def settle_times(self) -> list[float]:
        """One from each equal slice of the range, which steadies the mean more than independent draws would."""
        low, high = self.settles_in
        draw = random.Random(self.kind).random
        return [low + (high - low) * (index + draw()) / self.draws for index in range(self.draws)]


CASES = (
    Case("ECS", (1, 20), 300, 2, lambda seconds: Timings(ecs_provisioning=seconds)),
    Case("Batch", (5, 120), 150, 5, lambda seconds: Timings(batch_creating=seconds)),
    # Tags also go on the environment's ECS cluster, which exists only once the environment is ready.
    Case("Batch", (5, 120), 150, 5, lambda seconds: Timings(batch_creating=seconds), tagged=False),
    Case(
        "EMR",
        (300, 1200),
        200,
        20,
        lambda seconds: Timings(emr_starting=seconds - _BOOTSTRAPPING, emr_bootstrapping=_BOOTSTRAPPING),
    ),
)


def measure() -> Iterator[Row]:
    for case in CASES:
        declared, settles = template({case.kind: 1}, tagged=case.tagged), case.settle_times()
        runs = [_create(case, declared, settle, seed) for seed, settle in enumerate(settles)]
        lags, reads = zip(*runs, strict=True)
        fixed = Schedule(f"fixed {case.fixed_poll} s poll", case.fixed_poll)
        in_one_process = Schedule(f"{fixed.name} in one process", case.fixed_poll, invocation=0)
        for schedule in (fixed, in_one_process, CDK_PROVIDER, CRHELPER):
            yield Row(
                f"Lag, {case.kind}{'' if case.tagged else ' without tags'} (n={case.draws})",
                fmean(lags),
                "s",
                fmean(map(schedule.lag, settles)),
                f"{schedule.name} (modelled)",
                max_ratio=MAX_RATIO if schedule is fixed else None,
                error=stdev(lags) / math.sqrt(case.draws),
            )
        if case.kind == "EMR":
            looks, against = fmean(map(CDK_PROVIDER.looks, settles)), f"{CDK_PROVIDER.name} (modelled)"
            yield Row("EMR reads while a cluster starts", fmean(reads), "", looks, against, max_ratio=MAX_RATIO)


def _create(case: Case, declared: Json, settle: float, seed: int) -> tuple[float, int]:
    """The lag of one create, and its describe, list and get calls to the resource's own service."""
    with emulated(case.timings(settle), seed=seed) as world:
        result = succeeded(world.stack("App").deploy(declared))
        request = result.requests[-1]
        assert request.response
        assert request.answered_at
        physical_id = request.response["PhysicalResourceId"]
        (made_at, _), *_ = world.cloud.history(physical_id)
        ready_at = world.cloud.ready_at(physical_id)
        if ready_at is None or not math.isclose(ready_at - made_at, settle, abs_tol=0.001):
            raise RuntimeError(f"{physical_id} did not take {settle} s to settle: {world.cloud.history(physical_id)}")
        reads = sum(call.service == case.kind.lower() and not call.is_write for call in result.calls)
        return request.answered_at - ready_at, reads
