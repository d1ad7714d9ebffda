"""Many resources of ours at once, under the services' rate limits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean

from bench.declarations import Edit, Json, for_release, template
from bench.emulation import emulated, succeeded
from bench.report import Row
from cdk_settle_handlers.model.markers import LOGICAL_ID
from cdk_settle_testing import Call

CROWDS = {"EMR": 20, "ECS": 100}
UNPACED = "0.1.0"
"""The release whose requests each back off by themselves."""
SEEDS = range(5)
TENFOLD = {"ECS": 10, "Batch": 5, "EMR": 5}
MAX_GROWTH = 12
_CREATES = ("RunJobFlow", "CreateCluster")


@dataclass(frozen=True)
class Outcome:
    failed: int
    """Declared resources that were not usable after the deploy, and operations of the stack that failed."""
    made_twice: int
    left_behind: int
    throttled_calls: int
    create_seconds: float
    destroy_seconds: float

    @property
    def faults(self) -> int:
        return self.failed + self.made_twice + self.left_behind


def create_and_destroy(kind: str, count: int, *, contended: bool, seed: int = 0, release: str | None = None) -> Outcome:
    """What the cloud, and not the handler, says of it."""
    declared = for_release(_template(kind, count), release)
    with emulated(contended=contended, seed=seed, release=release) as world:
        cloud, stack = world.cloud, world.stack("App")
        created = stack.deploy(declared)
        usable = {one.tags[LOGICAL_ID] for one in cloud.live() if one.status in ("ACTIVE", "WAITING")}
        destroyed = stack.destroy()
        calls = [*created.calls, *destroyed.calls]
        return Outcome(
            failed=count - len(usable) + (not created.ok) + (not destroyed.ok),
            # From the calls, so that a twin which was removed again counts too.
            made_twice=max(0, _launches(calls) - count),
            left_behind=len(cloud.live()),
            throttled_calls=sum(call.error == "ThrottlingException" for call in calls),
            create_seconds=created.duration,
            destroy_seconds=destroyed.duration,
        )


@dataclass(frozen=True)
class Rollback:
    left_behind: int
    """Clusters, and resources that the stack could not delete."""
    calls: int
    seconds: float


def roll_back_while_starting(count: int, *, release: str | None = None) -> Rollback:
    """A sibling fails when all the EMR clusters have been launched, and before any is ready."""
    with emulated(contended=True, release=release) as world:
        cloud, stack = world.cloud, world.stack("App")
        result = stack.deploy(for_release(_template("EMR", count), release), fail_after=240, strict=not release)
        if _launches(result.calls) < count and not release:
            raise RuntimeError(f"only {_launches(result.calls)} of {count} clusters were starting")
        return Rollback(len(cloud.live()) + len(stack.resources), len(result.calls), result.duration)


def measure() -> Iterator[Row]:
    for kind, count in CROWDS.items():
        yield from _crowd(kind, count)
    ours, then = roll_back_while_starting(50), roll_back_while_starting(50, release=UNPACED)
    what = "50 EMR starting when a sibling fails"
    yield Row(f"{what}: left", ours.left_behind, "", then.left_behind, UNPACED, max_value=0)
    yield Row(f"{what}: calls", ours.calls, "", then.calls, UNPACED)
    yield Row(f"{what}: time", ours.seconds / 60, "min", then.seconds / 60, UNPACED)
    for kind, count in TENFOLD.items():
        yield from _growth(kind, count)


def _crowd(kind: str, count: int) -> Iterator[Row]:
    ours, then = (
        [create_and_destroy(kind, count, contended=True, seed=seed, release=release) for seed in SEEDS]
        for release in (None, UNPACED)
    )
    gentle, what = create_and_destroy(kind, count, contended=False), f"{count} {kind} at once"
    yield Row(f"{what}: failed, made twice or left", sum(one.faults for one in (gentle, *ours)), max_value=0)
    for label, unit, figure, target in (
        ("throttled calls", "", "throttled_calls", 0.1),
        ("create", "s", "create_seconds", 1),
        ("destroy", "s", "destroy_seconds", 1),
    ):
        now, before = (fmean(getattr(one, figure) for one in runs) for runs in (ours, then))
        yield Row(f"{what}: {label}", now, unit, before, UNPACED, target)


def _growth(kind: str, count: int) -> Iterator[Row]:
    (calls, seconds), (more_calls, more_seconds) = (_lifecycle({kind: size}) for size in (count, 10 * count))
    what, against = f"{10 * count} {kind}, create, update and destroy", f"at {count}"
    yield Row(f"{what}: calls", more_calls, "", calls, against, MAX_GROWTH)
    yield Row(f"{what}: time", more_seconds, "s", seconds, against, MAX_GROWTH)


def _lifecycle(counts: Mapping[str, int]) -> tuple[int, float]:
    with emulated(contended=True) as world:
        stack = world.stack("App")
        results = [succeeded(stack.deploy(template(counts, edit=edit))) for edit in (Edit.NONE, Edit.IN_PLACE)]
        results.append(succeeded(stack.destroy()))
        return sum(len(one.calls) for one in results), sum(one.duration for one in results)


@cache
def _template(kind: str, count: int) -> Json:
    return template({kind: count})


def _launches(calls: Sequence[Call]) -> int:
    return sum(call.operation in _CREATES and not call.error for call in calls)
