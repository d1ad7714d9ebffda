"""Handles the requests that create, update and delete a resource of any kind."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ..aws.retries import NO_RETRIES
from ..model.resource import ResourceModel
from ..model.timeouts import continuations_for, missing_continuations_error, request_time_limit
from ..model.types import Invalid
from ..runtime.checkpoint import Stage
from ..runtime.converge import converge
from ..runtime.deletion import RETIRING_POLL_SECONDS
from ..runtime.errors import TerminalError
from ..runtime.finding import last_known
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Pending, Wait
from ..runtime.run import Request
from ..runtime.teardown import finish_retiring, teardown
from .earlier_requests import EarlierRequests
from .executions import StackExecutions
from .protocol import CONTINUATIONS_KEY, RETIREMENT_KEY
from .request_handler import RequestHandler

_RESTART_DELAY_SECONDS = 900
"""A retirement's later executions wait this long first. Otherwise a lasting error would start them in a tight loop."""


class ResourceHandler(RequestHandler):
    def step(self, manager: AnyManager) -> Pending | Done:
        earlier = EarlierRequests(manager, self.event, self.executions)
        if waiting := earlier.find_and_stop():
            return waiting
        earlier.add_declarations()
        if self.event["RequestType"] == "Delete":
            return teardown(manager)
        _extend_deadline_past_the_hour(manager)
        if manager.run.checkpoint.stage is Stage.PLAN and not manager.run.rolling_back:
            self._check_properties(manager)
        return converge(manager)

    def answer_without_waiter(self, manager: AnyManager) -> Done | None:
        if not EarlierRequests(manager, self.event, self.executions).none_started():
            return None
        if self.event["RequestType"] == "Delete":
            return Done()
        physical_id = self.event["PhysicalResourceId"]
        return Done(attributes=manager.attributes(manager.observe(physical_id) or last_known(manager, physical_id)))

    def request_counter(self) -> Callable[[], tuple[int, int]]:
        return StackExecutions(self.aws.using(NO_RETRIES), self.event).count_running

    def _check_properties(self, manager: AnyManager) -> None:
        try:
            manager.model.decode(self.properties)
        except Invalid as problem:
            raise TerminalError(f"{problem}.") from None
        if too_long := missing_continuations_error(
            manager.desired.timeout, int(self.properties.get(CONTINUATIONS_KEY, 0))
        ):
            raise TerminalError(f"{too_long}.")


class RetirementHandler(RequestHandler):
    """Deletes a retiring resource once it is idle. The provider sends this request itself, so no deploy waits."""

    is_retirement = True

    def request(self) -> Request[ResourceModel]:
        successor = self.kind.model.decode_leniently(self.event[RETIREMENT_KEY]["Successor"])
        return replace(super().request(), successor=successor)

    def step(self, manager: AnyManager) -> Pending | Done:
        if manager.run.elapsed < (
            _RESTART_DELAY_SECONDS if self.event[RETIREMENT_KEY]["Number"] else RETIRING_POLL_SECONDS
        ):
            return Wait("it is deleted once its work has ended", RETIRING_POLL_SECONDS)
        return finish_retiring(manager)


def _extend_deadline_past_the_hour(manager: AnyManager) -> None:
    """A rollback gets as much time as the update that it undoes."""
    checkpoint, request = manager.run.checkpoint, manager.request
    declarations = request.declarations if manager.run.rolling_back else [request.desired]
    longest = max(one.timeout for one in declarations)
    if continuations_for(longest) and not checkpoint.long_running.answer_by:
        checkpoint.long_running.answer_by = checkpoint.schedule.deadline
        checkpoint.schedule.deadline += longest - request_time_limit(request.desired.timeout)
