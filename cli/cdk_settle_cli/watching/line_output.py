"""Prints `watch` for a pipe or a program: one line for each change, as text or as JSON."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from ..output.json_documents import iso_time, to_json
from ..output.terminal import Terminal
from . import wording
from .polling import WatchResult
from .read_failures import cause_of_failure
from .snapshot import ResourceStatus, Snapshot

_STACK_JSON_KEYS = ("stack", "stack_id", "stack_status", "stack_reason", "operation", "began", "ended")


@dataclass(frozen=True)
class _Line:
    """A line that is printed only if its text differs from the last line with the same event type and key."""

    event_type: str
    key: Hashable
    text: str
    details: Mapping[str, Any]


class LineOutput:
    def __init__(self, terminal: Terminal, clock: Callable[[], float]) -> None:
        self._terminal, self._clock = terminal, clock
        self._last_printed: dict[tuple[str, Hashable], str] = {}
        self._snapshot_for_timing: Snapshot | None = None
        """The latest snapshot, from which the elapsed time is taken. It is None until an operation is in progress."""

    def show(self, snapshot: Snapshot) -> None:
        self._snapshot_for_timing = snapshot if snapshot.is_busy or self._snapshot_for_timing else None
        self._last_printed.pop(("notice", None), None)
        for line in _lines_for(snapshot):
            self._print_if_changed(line)

    def notify(self, notice: str) -> None:
        self._print_if_changed(_Line("notice", None, notice, {"notice": notice}))

    def show_result(self, result: WatchResult) -> None:
        snapshot = result.snapshot
        details = {**to_json(snapshot), "followed": result.followed, "succeeded": snapshot.succeeded}
        self._print_if_changed(_Line("end", None, wording.result_text(result), details))

    def _print_if_changed(self, line: _Line) -> None:
        last_text = self._last_printed.get((line.event_type, line.key))
        # A read failure is printed once, even if it later affects more resources.
        if last_text == line.text or (last_text and line.event_type == "lack"):
            return
        self._last_printed[line.event_type, line.key] = line.text
        now = self._clock()
        if self._terminal.as_json:
            self._terminal.print_json_line(
                {"event": line.event_type, "at": iso_time(datetime.fromtimestamp(now, UTC)), **line.details}
            )
        else:
            elapsed = wording.operation_time(self._snapshot_for_timing, now) if self._snapshot_for_timing else ""
            self._terminal.printer.line(f"{elapsed or '-':>7}  {line.text}")


def _lines_for(snapshot: Snapshot) -> Iterator[_Line]:
    whole = to_json(replace(snapshot, resources=(), failures=()))
    text, details = f"{snapshot.stack}  {snapshot.stack_status}", {key: whole[key] for key in _STACK_JSON_KEYS}
    stack = _Line("stack", (snapshot.stack_id, snapshot.began), text, details)
    if snapshot.is_busy:
        yield stack
    for resource in snapshot.resources:
        yield _Line("resource", resource.address, _resource_text(resource), to_json(resource))
    for failure in snapshot.failures:
        if snapshot.is_busy and not failure.status:
            continue  # A stack event may soon report the same failure.
        text = f"{failure.address}  {failure.status or 'FAILED'}: {failure.reason}"
        yield _Line("failure", (snapshot.stack_id, failure), text, to_json(failure))
    for read_failure in snapshot.read_failures:
        yield _Line(
            "lack", cause_of_failure(read_failure), wording.read_failure_text(read_failure), to_json(read_failure)
        )
    if not snapshot.is_busy:
        yield stack


def _resource_text(resource: ResourceStatus) -> str:
    parts = (
        resource.address,
        resource.phase or resource.status,
        resource.state,
        wording.capacity_text(resource.capacity),
        wording.work_text(resource),
        resource.awaiting and f"- {resource.awaiting}",
    )
    return "  ".join(filter(None, parts))
