"""Clients that slow down to a service's rate limit instead of failing at it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from botocore.exceptions import ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as CannotConnect

from ..aws.client import is_throttled, status_of

THROTTLE_PATIENCE = 600
"""Seconds for which one call may be throttled."""
_READS = ("describe_", "get_", "list_")
_READ_ATTEMPTS = 3
_FIRST_GAP, _LONGEST_GAP = 0.5, 20.0
_RECOVERY = 0.98


@dataclass
class _Pace:
    """The gap between calls of one operation. It doubles at each refusal, and narrows slowly after that."""

    gap: float = 0
    last_call: float = 0


class PatientSession:
    def __init__(self, session: Any, region: str, clock: Callable[[], float], sleep: Callable[[float], None]) -> None:
        self._session, self._region, self._clock, self._sleep = session, region, clock, sleep

    def client(self, service: str, **options: Any) -> Any:
        client = self._session.client(service, region_name=self._region, **options)
        return _PatientClient(client, self._clock, self._sleep)


class _PatientClient:
    def __init__(self, client: Any, clock: Callable[[], float], sleep: Callable[[float], None]) -> None:
        self._client, self._clock, self._sleep = client, clock, sleep
        self._paces: defaultdict[str, _Pace] = defaultdict(_Pace)

    def __getattr__(self, operation: str) -> Callable[..., Any]:
        return partial(self._call, operation)

    def _call(self, operation: str, /, **params: Any) -> Any:
        pace, began, failures = self._paces[operation], self._clock(), 0
        while True:
            if pace.gap and (early := pace.last_call + pace.gap - self._clock()) > 0:
                self._sleep(early)
            pace.last_call = self._clock()
            try:
                response = getattr(self._client, operation)(**params)
            except (ClientError, HTTPClientError, CannotConnect) as error:
                if is_throttled(error) and self._clock() - began < THROTTLE_PATIENCE:
                    pace.gap = min(max(2 * pace.gap, _FIRST_GAP), _LONGEST_GAP)
                    continue
                failures += 1
                # A write that failed this way may have taken effect. The runtime looks before it sends one again.
                passing = not isinstance(error, ClientError) or status_of(error) >= 500
                if not (passing and operation.startswith(_READS) and failures < _READ_ATTEMPTS):
                    raise
                self._sleep(_FIRST_GAP * failures)
            else:
                pace.gap *= _RECOVERY
                return response
