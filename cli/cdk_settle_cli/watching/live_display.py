"""Shows `watch` in a terminal, as lines that are redrawn in place. No text is interpreted as Rich markup."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Self

from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.live import Live
from rich.text import Text

from ..output.formatting import resource_type_display_name
from ..output.terminal import ConsolePrinter
from ..output.text import escape_control_characters, format_count_with_noun
from . import report, wording
from .polling import DeployWatchResult
from .snapshot import ResourceStatus, StackSnapshot

_PROGRESS_BAR_WIDTH = 12
_REDRAWS_PER_SECOND = 2
_MAX_FAILURES_SHOWN = 2


class LiveProgressDisplay:
    """At the end, the display is cleared and the report of `status` is printed in its place."""

    def __init__(self, printer: ConsolePrinter, clock: Callable[[], float]) -> None:
        self._printer, self._clock = printer, clock
        self._snapshot: StackSnapshot | None = None
        self._notice = ""
        self._live = Live(self, console=printer.console, refresh_per_second=_REDRAWS_PER_SECOND, transient=True)

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, _kind: type | None, _error: BaseException | None, _trace: TracebackType | None) -> None:
        self._live.stop()

    def show_stack_snapshot(self, snapshot: StackSnapshot) -> None:
        self._snapshot, self._notice = snapshot, ""

    def show_notice(self, notice: str) -> None:
        self._notice = notice

    def show_result(self, result: DeployWatchResult) -> None:
        snapshot = result.snapshot
        report.print_stack_status(self._printer, snapshot, self._clock())
        report.print_failures(self._printer, snapshot, {})
        self._printer.print_line()
        self._printer.print_paragraph(
            wording.format_deploy_result(result), style="green" if snapshot.succeeded else "bold red"
        )

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        snapshot, now = self._snapshot, self._clock()
        notice = [_terminal_safe_text(self._notice, "yellow")] if self._notice else []
        if snapshot is None:
            yield from notice
            return
        head, foot = (
            Group(_render_stack_heading(snapshot, now), Text()),
            Group(Text(), *_render_footer_lines(snapshot), *notice),
        )
        room = options.size.height - len(console.render_lines(Group(head, foot), options)) - 1
        yield head
        yield from _render_resource_status_lines(snapshot, now, room, options.max_width)
        yield foot


def _render_stack_heading(snapshot: StackSnapshot, now: float) -> Text:
    status = _terminal_safe_text(snapshot.stack_status, wording.style_for_status(snapshot.stack_status))
    return _join_cells_into_line(
        _terminal_safe_text(f"Stack {snapshot.stack}", "bold"),
        status,
        _terminal_safe_text(wording.format_operation_duration(snapshot, now), "cyan"),
    )


def _render_resource_status_lines(snapshot: StackSnapshot, now: float, room: int, screen_width: int) -> list[Text]:
    """If the screen is too short, drop the details first, and then the resources that are not being changed."""
    resources = snapshot.resources
    cells = [_render_resource_row_cells(one, now, screen_width // 3) for one in resources]
    widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
    for row in cells:
        for cell, width in zip(row, widths, strict=True):
            cell.pad_right(width - cell.cell_len)
    rows = list(zip(resources, cells, strict=True))
    for is_detailed in (lambda _: True, lambda one: one.phase, lambda _: False):
        lines = [
            line
            for one, row in rows
            for line in (
                _render_resource_details(one, row) if is_detailed(one) else [_render_resource_summary_line(one, row)]
            )
        ]
        if len(lines) <= room:
            return lines
    shown = sorted(rows, key=lambda pair: pair[0].phase is None)[: max(room - 1, 0)]
    rest = _terminal_safe_text(f"and {format_count_with_noun(len(rows) - len(shown), 'more resource')}", "dim")
    return [*(_render_resource_summary_line(one, row) for one, row in shown), rest]


def _render_resource_row_cells(resource: ResourceStatus, now: float, longest_address: int) -> list[Text]:
    # CDK gives nested stacks very long logical ids, which would push the state off the screen.
    address = resource.address
    if len(address) > longest_address:
        address = f"…{address[len(address) - longest_address + 1 :]}"
    stage = _terminal_safe_text(resource.status, wording.style_for_status(resource.status))
    if resource.phase:
        stage = _terminal_safe_text(f"{resource.phase} ", "yellow") + _terminal_safe_text(
            wording.format_elapsed_time(resource.since, now), "cyan"
        )
    state = resource.state or ""
    return [_terminal_safe_text(address, "bold"), stage, _terminal_safe_text(state, wording.style_for_status(state))]


def _render_resource_details(resource: ResourceStatus, cells: list[Text]) -> Iterator[Text]:
    yield _join_cells_into_line(*cells, _terminal_safe_text(resource_type_display_name(resource.type), "dim"))
    indent = Text("  ")
    for pool in resource.capacity:
        if pool.requested:
            yield _join_cells_into_line(
                indent,
                _render_progress_bar(pool.ready or 0, pool.requested),
                _terminal_safe_text(wording.format_ready_and_requested_capacity(pool)),
            )
    if others := [pool for pool in resource.capacity if not pool.requested]:
        yield _join_cells_into_line(indent, _terminal_safe_text(wording.format_capacity_summary(others)))
    if resource.work:
        yield _join_cells_into_line(indent, _terminal_safe_text(wording.format_running_workloads(resource)))
    if resource.awaiting:
        yield _join_cells_into_line(indent, _terminal_safe_text(resource.awaiting, "dim"))


def _render_resource_summary_line(resource: ResourceStatus, cells: list[Text]) -> Text:
    pools = [pool for pool in resource.capacity if pool.requested]
    ready, requested = sum(pool.ready or 0 for pool in pools), sum(pool.requested or 0 for pool in pools)
    return _join_cells_into_line(*cells, _terminal_safe_text(f"{ready}/{requested} {pools[0].unit}" if pools else ""))


def _render_progress_bar(ready: int, requested: int) -> Text:
    filled = min(ready, requested) * _PROGRESS_BAR_WIDTH // requested
    return Text.assemble(("━" * filled, "green"), ("─" * (_PROGRESS_BAR_WIDTH - filled), "dim"))


def _render_footer_lines(snapshot: StackSnapshot) -> Iterator[Text]:
    """Each message is cut to one line. The final report prints the messages in full."""
    lines = [(wording.format_other_resources_in_progress(snapshot), "dim")] if snapshot.others_in_progress else []
    lines += [(f"{one.address} failed: {one.reason}", "red") for one in snapshot.failures[-_MAX_FAILURES_SHOWN:]]
    lines += [(wording.format_read_failure(one), "yellow") for one in snapshot.read_failures[:_MAX_FAILURES_SHOWN]]
    return (_join_cells_into_line(_terminal_safe_text(*line)) for line in lines)


def _join_cells_into_line(*parts: Text) -> Text:
    return Text("  ", no_wrap=True, overflow="ellipsis").join(parts)


def _terminal_safe_text(words: str, style: str = "") -> Text:
    return Text.assemble((escape_control_characters(words), style))
