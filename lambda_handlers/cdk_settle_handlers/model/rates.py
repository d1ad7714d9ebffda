"""A service's default rate limits. All callers in the account's Region share them."""

from __future__ import annotations

from typing import NamedTuple


class Rate(NamedTuple):
    """A token bucket."""

    burst: int
    per_second: float

    def seconds_for(self, calls: float) -> float:
        return max(calls - self.burst, 0) / self.per_second


class RateLimits(NamedTuple):
    polls: Rate
    """Of the call that describes a resource."""
    writes: Rate
    """Of the calls that create and delete one."""
    as_slow_as_writes: str
    """A pattern for the names of the operations that have about that rate."""
