"""API rate limits, enforced with token buckets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cdk_settle_testing.errors import AwsError


class TokenBucketRate(NamedTuple):
    burst: int
    per_second: float


@dataclass(frozen=True, kw_only=True)
class RateLimits:
    """The rate limits of one service, and the error that a throttled call gets."""

    by_operation: Mapping[str, TokenBucketRate] = field(default_factory=dict)
    """Maps API operations to their rate limit. A key lists, with spaces, the operations that share a token bucket."""
    default_rate_per_operation: TokenBucketRate | None = None
    rate_shared_by_all_operations: TokenBucketRate | None = None
    """Every API call to the service also takes a token from one service-wide token bucket with this rate."""
    error: tuple[str, str, int] = ("ThrottlingException", "Rate exceeded", 400)
    """A throttled call gets this error code, message and HTTP status."""

    def token_buckets_for(self, operation: str) -> Iterator[tuple[str, TokenBucketRate]]:
        own = ((names, rate) for names, rate in self.by_operation.items() if operation in names.split())
        for name, rate in (
            next(own, (operation, self.default_rate_per_operation)),
            ("*", self.rate_shared_by_all_operations),
        ):
            if rate:
                yield name, rate


class RateLimiter:
    """The token buckets of one service, which all callers in the account share."""

    def __init__(self, limits: RateLimits) -> None:
        self._limits = limits
        self._tokens_and_time: dict[str, tuple[float, float]] = {}

    def take_token(self, operation: str, now: float) -> None:
        tokens = {
            bucket: self._available_tokens(bucket, rate, now)
            for bucket, rate in self._limits.token_buckets_for(operation)
        }
        if any(count < 1 for count in tokens.values()):
            raise AwsError(*self._limits.error)
        self._tokens_and_time.update((bucket, (count - 1, now)) for bucket, count in tokens.items())

    def _available_tokens(self, bucket: str, rate: TokenBucketRate, now: float) -> float:
        tokens, then = self._tokens_and_time.get(bucket, (rate.burst, now))
        return min(rate.burst, tokens + (now - then) * rate.per_second)
