"""How `status` reads."""

from __future__ import annotations

from collections.abc import Mapping

from ..output.terminal import Page, Piece
from ..output.text import counted
from ..output.views import noun
from . import wording
from .logs import Tail
from .snapshot import Failure, ResourceStatus, Snapshot

_DETAIL = 4


def status(page: Page, snapshot: Snapshot, now: float) -> None:
    when = ""
    if snapshot.ended:
        when = f"  at {wording.local_time(snapshot.ended)}, after {wording.operation_time(snapshot, now)}"
    elif snapshot.began:
        when = f"  for {wording.operation_time(snapshot, now)}"
    page.line((f"Stack {snapshot.stack}  ", "bold"), _styled(snapshot.stack_status), (when, "dim"))
    if snapshot.stack_reason and not snapshot.succeeded and not snapshot.is_busy:
        page.prose(snapshot.stack_reason, indent=_DETAIL)
    if snapshot.others_in_progress:
        page.prose(wording.others(snapshot), indent=_DETAIL)
    for resource in snapshot.resources:
        page.line()
        _resource(page, resource, now)
    if not (snapshot.resources or snapshot.lacks):
        page.line(f"It has no cdk-settle resources{' yet' if snapshot.is_busy else ''}.")


def troubles(page: Page, snapshot: Snapshot, tails: Mapping[str, Tail]) -> None:
    """The failures, each with the end of its log if that was read, and what the snapshot lacks."""
    for failure in snapshot.failures:
        page.line()
        _failure(page, failure)
        if failure.log and failure.log in tails:
            _tail(page, tails[failure.log])
    if snapshot.lacks:
        page.line()
    for lack in snapshot.lacks:
        page.line((wording.lacking(lack), "yellow"))


def _resource(page: Page, resource: ResourceStatus, now: float) -> None:
    page.line((resource.address, "bold"), f"  {noun(resource.type)}  ", _styled(resource.status))
    if resource.id:
        state: list[Piece] = [" is ", _styled(resource.state)] if resource.state else []
        page.line(resource.id, *state, (f" ({resource.reason})" if resource.reason else "", "dim"), indent=_DETAIL)
    for detail in filter(None, (wording.capacity(resource.capacity), wording.work(resource))):
        page.prose(detail, indent=_DETAIL)
    if resource.phase:
        since = f" for {wording.elapsed(resource.since, now)}" if resource.since else ""
        awaiting = f": {resource.awaiting}" if resource.awaiting else ""
        page.prose(f"{resource.phase}{since}{awaiting}", indent=_DETAIL, style="yellow")
    for one in resource.retiring:
        page.prose(f"retiring {one.id}" + (f": {one.awaiting}" if one.awaiting else ""), indent=_DETAIL, style="cyan")


def _failure(page: Page, failure: Failure) -> None:
    when = f"  at {wording.local_time(failure.time)}" if failure.time else ""
    page.line((f"{failure.status or 'FAILED'} ", "bold red"), (failure.address, "bold"), (when, "dim"))
    page.prose(failure.reason, indent=_DETAIL)


def _tail(page: Page, tail: Tail) -> None:
    page.line()
    if tail.lines:
        page.line((f"The last {counted(len(tail.lines), 'line')} of {tail.log}:", "bold"), indent=_DETAIL)
    elif not tail.problem:
        page.line(f"{tail.log} is empty.", indent=_DETAIL)
    for line in tail.lines:
        page.line(("| ", "dim"), line.expandtabs(4), indent=_DETAIL)
    if tail.problem:
        page.line((f"Not shown: the end of {tail.log}: {tail.problem}", "yellow"), indent=_DETAIL)


def _styled(status: str) -> tuple[str, str]:
    return status, wording.style_of(status)
