"""Clients that take only a share of each rate limit. The deploy that is being watched needs the rest."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from botocore.exceptions import ClientError

from cdk_settle_handlers.aws.client import is_throttled

# AWS's limits are for each operation, and all callers in the account's Region share them. These are calls a second.
_EMR_RATE, _OTHER_RATE = 0.5, 20.0
_RATES = {("emr", "describe_cluster"): 1.0, ("emr", "list_instance_groups"): 1.0}
_RATES |= {("stepfunctions", "list_executions"): 2.0, ("cloudformation", "describe_stack_events"): 10.0}
_EMR_BURST, _OTHER_BURST = 3, 20


class Crowded(Exception):
    """Others have used up one of EMR's limits."""


class PacedSession:
    """With `gives_way`, a call that EMR throttles raises `Crowded` instead of competing for the next turn."""

    def __init__(
        self, session: Any, clock: Callable[[], float], sleep: Callable[[float], None], *, share: float, gives_way: bool
    ) -> None:
        self.region_name: str = session.region_name
        self._session, self._clock, self._sleep = session, clock, sleep
        self._share, self._gives_way = share, gives_way
        self._paid_off_at: dict[tuple[str, str], float] = {}
        """By operation: when the calls so far would have ended, had they kept evenly to the rate."""

    def client(self, service: str, **options: Any) -> Any:
        return _Client(partial(self._call, service, self._session.client(service, **options)))

    def _call(self, service: str, client: Any, operation: str, /, **params: Any) -> Any:
        self._await_turn(service, operation)
        try:
            return getattr(client, operation)(**params)
        except ClientError as error:
            if self._gives_way and service == "emr" and is_throttled(error):
                raise Crowded from error
            raise

    def _await_turn(self, service: str, operation: str) -> None:
        rate, burst = (_EMR_RATE, _EMR_BURST) if service == "emr" else (_OTHER_RATE, _OTHER_BURST)
        gap, now = 1 / (self._share * _RATES.get((service, operation), rate)), self._clock()
        paid_off_at = max(self._paid_off_at.get((service, operation), now), now) + gap
        self._paid_off_at[service, operation] = paid_off_at
        if (early := paid_off_at - burst * gap - now) > 0:
            self._sleep(early)


class _Client:
    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def __getattr__(self, operation: str) -> Callable[..., Any]:
        return partial(self._call, operation)
