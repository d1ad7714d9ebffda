"""The waiters of a request's stack. Step Functions allows the whole account only two listings a second."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from ..aws.client import Aws, every
from ..runtime.ownership import Owner
from . import waiter
from .protocol import WAITER_KEY
from .waiter import Event

Execution = Mapping[str, Any]


@dataclass(frozen=True)
class Waiter:
    arn: str
    request_type: str
    request_id: str
    is_running: bool
    issued: int
    started: float

    @property
    def order(self) -> tuple[int, float, str]:
        """No two are equal."""
        return self.issued, self.started, self.request_id


class Roster:
    """One listing answers every question, unless the stack has had over a thousand requests in 90 days."""

    def __init__(self, aws: Aws, event: Event) -> None:
        self._aws, self._event = aws, event
        self._query = {"stateMachineArn": event["ResourceProperties"][WAITER_KEY], "maxResults": 1000}

    def census(self) -> tuple[int, int]:
        """How many running waiters started before this request's, and how many there are with it."""
        names = [one["name"] for one in sorted(self._running, key=lambda one: (one["startDate"], one["name"]))]
        # Its own may be too new to be listed.
        names.append(own := waiter.execution_name(self._event))
        return names.index(own), len(set(names))

    def of_same_address(self, since: datetime | None) -> dict[str, Waiter]:
        """By request id: the waiters that are running and, with `since`, all that were started from then on."""
        waiters, pattern = {}, rf"{waiter.address(self._event)}-(Create|Update|Delete)-([0-9a-f]+)-(.+)"
        for execution in (*self._running, *(self._started_since(since) if since else ())):
            if parts := re.fullmatch(pattern, execution["name"]):
                arn, issued = execution["executionArn"], int(parts[2], 16)
                if not issued and (its_event := waiter.recall(self._aws, arn)[0]):
                    issued = waiter.place_in_time(its_event)
                is_running, started = execution["status"] == "RUNNING", execution["startDate"].timestamp()
                waiters[parts[3]] = Waiter(arn, parts[1], parts[3], is_running, issued, started)
        return waiters

    def latest_first(self) -> Iterator[str]:
        """The ARNs of the resource's other Create and Update waiters, among the latest thousand of the stack."""
        pattern, own = rf"{waiter.address(self._event)}-(Create|Update)-", waiter.execution_name(self._event)
        for execution in sorted(self._first_page["executions"], key=lambda one: one["startDate"], reverse=True):
            if re.match(pattern, execution["name"]) and execution["name"] != own:
                yield execution["executionArn"]

    def retirements(self, owner: Owner) -> dict[str, bool]:
        """The ARNs of the unfinished waiters of an address's retiring resources, each with whether it is running."""
        latest: dict[str, tuple[int, Execution]] = {}
        for execution in (*self._first_page["executions"], *self._running):
            if parts := re.fullmatch(
                rf"{waiter.address_of(owner)}-{waiter.RETIRE}-([0-9a-f]+)-(.+)", execution["name"]
            ):
                number = int(parts[1], 16)
                if number >= latest.get(parts[2], (0,))[0]:
                    latest[parts[2]] = number, execution
        unfinished = (one for _, one in latest.values() if one["status"] != "SUCCEEDED")
        return {one["executionArn"]: one["status"] == "RUNNING" for one in unfinished}

    @cached_property
    def _first_page(self) -> Mapping[str, Any]:
        return dict(self._aws.client("stepfunctions").list_executions(**self._query))

    @cached_property
    def _running(self) -> Sequence[Execution]:
        if self._first_page.get("nextToken"):
            return list(self._list(statusFilter="RUNNING"))
        return [one for one in self._first_page["executions"] if one["status"] == "RUNNING"]

    def _started_since(self, since: datetime) -> Iterator[Execution]:
        for execution in self._all():
            if execution.get("stopDate", since) < since:
                return  # Those that ended are listed by their end, the latest first.
            if execution["startDate"] >= since:
                yield execution

    def _all(self) -> Iterator[Execution]:
        yield from self._first_page["executions"]
        if token := self._first_page.get("nextToken"):
            yield from self._list(nextToken=token)

    def _list(self, **more: str) -> Iterator[Execution]:
        return every(self._aws.client("stepfunctions").list_executions, "executions", **self._query, **more)
