"""Many clusters created and destroyed at once, under the services' rate limits."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from bench.declarations import template
from bench.emulation import emulated
from bench.report import Row
from cdk_settle_handlers.model.markers import LOGICAL_ID

CROWDS = {"EMR": 20, "ECS": 100}
_CREATES = ("RunJobFlow", "CreateCluster")


@dataclass(frozen=True)
class Outcome:
    failed: int
    """Declared clusters that were not usable after the deploy, and operations of the stack that failed."""
    made_twice: int
    left_behind: int
    throttled_calls: int
    create_seconds: float
    destroy_seconds: float


def create_and_destroy(kind: str, count: int, *, contended: bool) -> Outcome:
    """What the cloud, and not the handler, says of it."""
    with emulated(contended=contended) as world:
        cloud, stack = world.cloud, world.stack("App")
        created = stack.deploy(template({kind: count}))
        usable = {one.tags[LOGICAL_ID] for one in cloud.live() if one.status in ("ACTIVE", "WAITING")}
        destroyed = stack.destroy()
        errors = Counter(call.error for call in cloud.calls)
        # From the calls, so that a twin which was removed again counts too.
        launches = sum(call.operation in _CREATES and not call.error for call in cloud.calls)
        return Outcome(
            failed=count - len(usable) + (not created.ok) + (not destroyed.ok),
            made_twice=max(0, launches - count),
            left_behind=len(cloud.live()),
            throttled_calls=errors["ThrottlingException"],
            create_seconds=created.duration,
            destroy_seconds=destroyed.duration,
        )


def measure() -> Iterator[Row]:
    for kind, count in CROWDS.items():
        gentle, harsh = (create_and_destroy(kind, count, contended=contended) for contended in (False, True))
        faults = sum(one.failed + one.made_twice + one.left_behind for one in (gentle, harsh))
        yield Row(f"{count} {kind} at once: failed, made twice or left", faults, max_value=0)
        yield Row(f"{count} {kind} at once: throttled calls", harsh.throttled_calls)
        yield Row(f"{count} {kind} at once: create", harsh.create_seconds / 60, "min")
        yield Row(f"{count} {kind} at once: destroy", harsh.destroy_seconds / 60, "min")
