"""What `status` and `watch` do between their arguments and their exit status."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import ClientError

from cdk_settle_handlers.aws.client import ApiCall
from cdk_settle_handlers.aws.errors import is_throttled
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.stacks import DeployedStack

from ..output.terminal import Terminal
from . import logs, report
from .board import Board
from .feed import Feed
from .following import Follower
from .observer import Observer
from .readings import RateLimitReached
from .snapshot import document

STATUS_SHARE, WATCH_SHARE = 1 / 2, 1 / 4
"""The part of each rate limit that the command uses. A deploy needs the rest."""
_LOW_RATE = 1
"""Calls a second. When such a limit is reached, `watch` leaves it to the deploy instead of retrying."""


@dataclass(frozen=True)
class Watching:
    session: Any
    terminal: Terminal
    clock: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep

    def status(self, name: str, *, with_logs: bool) -> None:
        account, page = self._account(STATUS_SHARE, yields_to_deploy=False), self.terminal.page
        with page.console.status("Reading the stack") if page.can_redraw else nullcontext():
            stack = (
                account.stacks.describe(name, include_deleted=True) or DeployedStack.require(account, name).described
            )
            snapshot = Observer(account, stack["StackId"]).look(stack)
            types_by_log = {one.log: one.type for one in snapshot.failures if one.log and with_logs}
            tails = {uri: logs.tail(account, uri, type_name) for uri, type_name in types_by_log.items()}
        self.terminal.result({**document(snapshot), "logs": [document(tail) for tail in tails.values()]})
        if not self.terminal.as_json:
            report.status(page, snapshot, self.clock())
            report.troubles(page, snapshot, tails)
            if with_logs and not tails:
                page.line()
                page.line("No failure names a log.")

    def watch(self, name: str, *, wait: float) -> bool:
        """Whether the stack ends as it was meant to."""
        account, page = self._account(WATCH_SHARE, yields_to_deploy=True), self.terminal.page
        board = Board(page, self.clock) if page.can_redraw and not self.terminal.as_json else None
        audience = board or Feed(self.terminal, self.clock)
        with board or nullcontext():
            ending = Follower(account, name, audience, wait).follow()
        audience.conclude(ending)
        return ending.snapshot.succeeded

    def _account(self, share: float, *, yields_to_deploy: bool) -> Account:
        def stop_if_rate_is_low(call: ApiCall, error: ClientError) -> None:
            if is_throttled(error) and account.limiter.rate(call.service, call.operation).per_second <= _LOW_RATE:
                raise RateLimitReached from error

        on_error = stop_if_rate_is_low if yields_to_deploy else None
        account = Account(self.session, self.clock, self.sleep, rate_share=share, on_error=on_error)
        return account
