"""Measures the delay from a resource becoming ready until CloudFormation has the answer, and counts the reads."""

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
_BOOTSTRAPPING_SECONDS = 60


@dataclass(frozen=True)
class FixedPolling:
    """Models a provider that polls right after its create call and then at a fixed interval, until it sees success."""

    name: str
    seconds: int
    invocation: float = LATENCY
    """The seconds that a Lambda invocation adds to each poll and to the answer."""

    def poll_count(self, seconds_to_ready: float) -> int:
        return 1 + math.ceil((seconds_to_ready - LATENCY) / self._period)

    def lag(self, seconds_to_ready: float) -> float:
        seen = LATENCY + (self.poll_count(seconds_to_ready) - 1) * self._period
        return seen + self.invocation + LATENCY - seconds_to_ready

    @property
    def _period(self) -> float:
        return self.seconds + self.invocation + LATENCY


CDK_PROVIDER = FixedPolling("CDK Provider's 5 s", 5)
CRHELPER = FixedPolling("crhelper's 2 min", 120)


@dataclass(frozen=True)
class LagCase:
    kind: str
    ready_seconds_range: tuple[int, int]
    draws: int
    baseline_poll_seconds: int
    timings: Callable[[float], Timings]
    tagged: bool = True

    def draw_ready_seconds(self) -> list[float]:
        """Draw one duration from each equal slice of the range. This gives a steadier mean than independent draws."""
        low, high = self.ready_seconds_range
        draw = random.Random(self.kind).random
        return [low + (high - low) * (index + draw()) / self.draws for index in range(self.draws)]


CASES = (
    LagCase("ECS", (1, 20), 300, 2, lambda seconds: Timings(ecs_provisioning=seconds)),
    LagCase("Batch", (5, 120), 150, 5, lambda seconds: Timings(batch_creating=seconds)),
    # With tags, the handler must also tag the environment's ECS cluster after the environment is ready.
    LagCase("Batch", (5, 120), 150, 5, lambda seconds: Timings(batch_creating=seconds), tagged=False),
    LagCase(
        "EMR",
        (300, 1200),
        200,
        20,
        lambda seconds: Timings(
            emr_starting=seconds - _BOOTSTRAPPING_SECONDS, emr_bootstrapping=_BOOTSTRAPPING_SECONDS
        ),
    ),
)


def measure() -> Iterator[Row]:
    for case in CASES:
        declared, ready_seconds = template({case.kind: 1}, tagged=case.tagged), case.draw_ready_seconds()
        runs = [_create(case, declared, seconds_to_ready, seed) for seed, seconds_to_ready in enumerate(ready_seconds)]
        lags, reads = zip(*runs, strict=True)
        fixed = FixedPolling(f"fixed {case.baseline_poll_seconds} s poll", case.baseline_poll_seconds)
        in_one_process = FixedPolling(f"{fixed.name} in one process", case.baseline_poll_seconds, invocation=0)
        for schedule in (fixed, in_one_process, CDK_PROVIDER, CRHELPER):
            yield Row(
                f"Lag, {case.kind}{'' if case.tagged else ' without tags'} (n={case.draws})",
                fmean(lags),
                "s",
                fmean(map(schedule.lag, ready_seconds)),
                f"{schedule.name} (modelled)",
                max_ratio=MAX_RATIO if schedule is fixed else None,
                error=stdev(lags) / math.sqrt(case.draws),
            )
        if case.kind == "EMR":
            poll_count, against = fmean(map(CDK_PROVIDER.poll_count, ready_seconds)), f"{CDK_PROVIDER.name} (modelled)"
            yield Row("EMR reads while a cluster starts", fmean(reads), "", poll_count, against, max_ratio=MAX_RATIO)


def _create(case: LagCase, declared: Json, seconds_to_ready: float, seed: int) -> tuple[float, int]:
    """Create one resource. Return the answer's delay, and the number of reads of the resource's service."""
    with emulated(case.timings(seconds_to_ready), seed=seed) as world:
        result = succeeded(world.stack("App").deploy(declared))
        request = result.requests[-1]
        assert request.response
        assert request.answered_at
        physical_id = request.response["PhysicalResourceId"]
        (made_at, _), *_ = world.cloud.status_history(physical_id)
        ready_at = world.cloud.time_resource_became_ready(physical_id)
        if ready_at is None or not math.isclose(ready_at - made_at, seconds_to_ready, abs_tol=0.001):
            raise RuntimeError(
                f"{physical_id} did not take {seconds_to_ready} s to settle: {world.cloud.status_history(physical_id)}"
            )
        reads = sum(call.service == case.kind.lower() and not call.is_write for call in result.calls)
        return request.answered_at - ready_at, reads
