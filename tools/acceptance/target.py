"""The account that a run works in, and how to wait for it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from botocore.config import Config

T = TypeVar("T")

POLL_SECONDS = 5
MAX_READ_LAG_SECONDS = 120
"""How long a finished write may take to show in reads."""


@dataclass(frozen=True)
class Target:
    session: Any
    emulated: bool
    clock: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep
    _clients: dict[str, Any] = field(default_factory=dict, init=False)

    def client(self, service: str) -> Any:
        if service not in self._clients:
            config = Config(retries={"mode": "standard", "total_max_attempts": 10})
            self._clients[service] = self.session.client(service, config=config)
        return self._clients[service]

    def every(self, service: str, method: str, expression: str, **arguments: Any) -> list[Any]:
        """What a JMESPath expression finds on all pages."""
        pages = self.client(service).get_paginator(method).paginate(**arguments)
        return [one for one in pages.search(expression) if one is not None]

    def watch(self, read: Callable[[], T], until: Callable[[T], object], seconds: float = MAX_READ_LAG_SECONDS) -> T:
        """The first reading that satisfies `until`, or the last one when the time is up."""
        deadline = self.clock() + seconds
        while not until(reading := read()) and self.clock() < deadline:
            self.sleep(POLL_SECONDS)
        return reading
