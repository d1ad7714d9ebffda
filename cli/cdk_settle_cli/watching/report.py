"""Prints the report of `status`."""

from __future__ import annotations

from collections.abc import Mapping

from ..output.formatting import DETAIL_INDENT, noun_for_type
from ..output.terminal import Printer, StyledText
from ..output.text import counted_noun
from . import wording
from .logs import LogTail
from .snapshot import Failure, ResourceStatus, Snapshot


def print_status(printer: Printer, snapshot: Snapshot, now: float) -> None:
    when = ""
    if snapshot.ended:
        when = f"  at {wording.local_time(snapshot.ended)}, after {wording.operation_time(snapshot, now)}"
    elif snapshot.began:
        when = f"  for {wording.operation_time(snapshot, now)}"
    printer.line((f"Stack {snapshot.stack}  ", "bold"), _styled_status(snapshot.stack_status), (when, "dim"))
    if snapshot.stack_reason and not snapshot.succeeded and not snapshot.is_busy:
        printer.paragraph(snapshot.stack_reason, indent=DETAIL_INDENT)
    if snapshot.others_in_progress:
        printer.paragraph(wording.native_resources_text(snapshot), indent=DETAIL_INDENT)
    for resource in snapshot.resources:
        printer.line()
        _print_resource(printer, resource, now)
    if not (snapshot.resources or snapshot.read_failures):
        printer.line(f"It has no cdk-settle resources{' yet' if snapshot.is_busy else ''}.")


def print_failures(printer: Printer, snapshot: Snapshot, tails: Mapping[str, LogTail]) -> None:
    """Print the failures, each with the end of its log if that was read, and then the read failures."""
    for failure in snapshot.failures:
        printer.line()
        _print_failure(printer, failure)
        if failure.log and failure.log in tails:
            _print_log_tail(printer, tails[failure.log])
    if snapshot.read_failures:
        printer.line()
    for read_failure in snapshot.read_failures:
        printer.line((wording.read_failure_text(read_failure), "yellow"))


def _print_resource(printer: Printer, resource: ResourceStatus, now: float) -> None:
    printer.line((resource.address, "bold"), f"  {noun_for_type(resource.type)}  ", _styled_status(resource.status))
    if resource.id:
        state: list[StyledText] = [" is ", _styled_status(resource.state)] if resource.state else []
        printer.line(
            resource.id, *state, (f" ({resource.reason})" if resource.reason else "", "dim"), indent=DETAIL_INDENT
        )
    for detail in filter(None, (wording.capacity_text(resource.capacity), wording.work_text(resource))):
        printer.paragraph(detail, indent=DETAIL_INDENT)
    if resource.phase:
        since = f" for {wording.elapsed(resource.since, now)}" if resource.since else ""
        awaiting = f": {resource.awaiting}" if resource.awaiting else ""
        printer.paragraph(f"{resource.phase}{since}{awaiting}", indent=DETAIL_INDENT, style="yellow")
    for one in resource.retiring:
        printer.paragraph(
            f"retiring {one.id}" + (f": {one.awaiting}" if one.awaiting else ""), indent=DETAIL_INDENT, style="cyan"
        )


def _print_failure(printer: Printer, failure: Failure) -> None:
    when = f"  at {wording.local_time(failure.time)}" if failure.time else ""
    printer.line((f"{failure.status or 'FAILED'} ", "bold red"), (failure.address, "bold"), (when, "dim"))
    printer.paragraph(failure.reason, indent=DETAIL_INDENT)


def _print_log_tail(printer: Printer, tail: LogTail) -> None:
    printer.line()
    if tail.lines:
        printer.line((f"The last {counted_noun(len(tail.lines), 'line')} of {tail.log}:", "bold"), indent=DETAIL_INDENT)
    elif not tail.problem:
        printer.line(f"{tail.log} is empty.", indent=DETAIL_INDENT)
    for line in tail.lines:
        printer.line(("| ", "dim"), line.expandtabs(4), indent=DETAIL_INDENT)
    if tail.problem:
        printer.line((f"Not shown: the end of {tail.log}: {tail.problem}", "yellow"), indent=DETAIL_INDENT)


def _styled_status(status: str) -> tuple[str, str]:
    return status, wording.style_for_status(status)
