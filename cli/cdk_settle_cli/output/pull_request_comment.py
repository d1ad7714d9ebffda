"""Formats plans as a Markdown comment for a pull request.

Names and values appear only as code, where GitHub makes no mention, link or emoji of them. A backslash would not
prevent those, since GitHub finds them after it has rendered the Markdown.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby

from ..all_stacks import StackOutcome
from ..planning.fail_on import FailOn
from ..planning.model import Action, Plan, PlanEntry
from . import all_stacks_view, plan_view
from .formatting import DETAIL_INDENT
from .terminal import Printer, StyledText
from .text import counted_noun, escaped

COMMENT_TAG = "<!-- cdk-settle plan -->"
"""A workflow finds its earlier comment by this line."""
MAX_COMMENT_BYTES = 65_000
"""GitHub allows 65,536 characters in a comment, which leaves room for a workflow to add a line."""

_DESTRUCTIVE_ACTIONS = (Action.DELETE, Action.REPLACE, Action.MAY_DELETE, Action.MAY_REPLACE)
_MAX_LINE_LENGTH, _MAX_LINES_PER_ENTRY = 400, 40
_WRAP_WIDTH = 110


class _Section(StrEnum):
    """The comment's sections, in order. A comment that is too long is cut from the end."""

    DESTRUCTIVE = "Destructive changes"
    UNPLANNED = "Not planned"
    REFUSED = "The deploy would be refused"
    FAILS_CHECK = "Other changes that fail the check"
    NOT_CHECKED = "Not checked"
    STACKS = "Stacks"
    OTHER = "Other changes"


@dataclass(frozen=True)
class _CommentItem:
    section: _Section
    stack: str
    lines: Sequence[str]
    """The first line is a summary, and the other lines are details that may be cut."""


class _LineCollector(Printer):
    """Collects the lines that a terminal would show, without colour."""

    def __init__(self) -> None:
        self.width = _WRAP_WIDTH
        self.lines: list[str] = []

    def line(self, *pieces: StyledText, indent: int = 0) -> None:
        text = "".join(piece if isinstance(piece, str) else piece[0] for piece in pieces)
        self.lines.append(" " * indent + _truncated(text))


def format_comment(outcomes: Sequence[StackOutcome[Plan]], fail_on: FailOn | None) -> str:
    opening = [COMMENT_TAG, "## cdk-settle plan", all_stacks_view.plan_totals(outcomes)]
    if fail_on:
        opening.insert(2, f"**{all_stacks_view.check_result_text(outcomes, fail_on, f'`{fail_on}`')}**")
    found = [item for outcome in outcomes for item in _items_for_stack(outcome, fail_on)]
    items = [item for section in _Section for item in found if item.section is section]

    def text(shown: int, detailed: int) -> str:
        return (
            "\n\n".join(
                [*opening, *_truncation_notice(items, shown, detailed), *_section_blocks(items[:shown], detailed)]
            )
            + "\n"
        )

    # Details are cut before whole entries are, so that a long value never hides a deletion.
    shown = _max_count_that_fits(len(items), lambda count: text(count, 0))
    detailed = _max_count_that_fits(shown, lambda count: text(shown, count))
    return text(shown, detailed)


def _max_count_that_fits(total: int, text: Callable[[int], str]) -> int:
    def is_too_long(count: int) -> bool:
        return len(text(count).encode()) > MAX_COMMENT_BYTES

    return bisect_left(range(1, total + 1), True, key=is_too_long) if is_too_long(total) else total


def _items_for_stack(outcome: StackOutcome[Plan], fail_on: FailOn | None) -> Iterator[_CommentItem]:
    stack, plan = (
        f"{_inline_code(outcome.artifact.path)} in {_inline_code(all_stacks_view.environment_uri(outcome))}",
        outcome.result,
    )
    if plan is None:
        yield _CommentItem(_Section.UNPLANNED, stack, [_paragraph(str(outcome.error))])
    else:
        failing = {id(entry) for entry in fail_on.failing_entries(plan)} if fail_on else set()
        for entry in sorted(plan.changes, key=_severity):
            yield _CommentItem(_section_for(entry, id(entry) in failing), stack, _entry_lines(entry))
    yield from (_CommentItem(_Section.NOT_CHECKED, stack, [_paragraph(gap)]) for gap in outcome.not_checked)
    summary = "**not planned**" if plan is None else plan_view.count_by_action(plan) or "no changes"
    yield _CommentItem(_Section.STACKS, stack, [f"- {stack}: {summary}"])


def _severity(entry: PlanEntry) -> int:
    return (
        _DESTRUCTIVE_ACTIONS.index(entry.action) if entry.action in _DESTRUCTIVE_ACTIONS else len(_DESTRUCTIVE_ACTIONS)
    )


def _section_for(entry: PlanEntry, fails: bool) -> _Section:
    if entry.action in _DESTRUCTIVE_ACTIONS:
        return _Section.DESTRUCTIVE
    if entry.action is Action.REFUSE:
        return _Section.REFUSED
    return _Section.FAILS_CHECK if fails else _Section.OTHER


def _entry_lines(entry: PlanEntry) -> list[str]:
    printer = _LineCollector()
    plan_view.print_entry(printer, entry)
    if (surplus := len(printer.lines) - _MAX_LINES_PER_ENTRY) > 1:
        # The end of an entry says what is lost with the resource.
        half = _MAX_LINES_PER_ENTRY // 2
        printer.lines[half:-half] = [f"{' ' * DETAIL_INDENT}[{surplus} lines cut]"]
    return printer.lines


def _paragraph(text: str) -> str:
    printer = _LineCollector()
    printer.paragraph(text, indent=DETAIL_INDENT)
    return "\n".join(printer.lines)


def _section_blocks(items: Sequence[_CommentItem], detailed: int) -> Iterator[str]:
    """Only the first `detailed` items keep their details."""
    kept = [(item, item.lines if index < detailed else item.lines[:1]) for index, item in enumerate(items)]
    for section, members in groupby(kept, lambda pair: pair[0].section):
        is_folded = section is _Section.OTHER
        yield f"<details><summary>{section}</summary>" if is_folded else f"### {section}"
        if section is _Section.STACKS:
            yield "\n".join(line for _, lines in members for line in lines)
            continue
        for stack, of_stack in groupby(members, lambda pair: pair[0].stack):
            yield stack
            # No line can close the code block: each starts with an action's sign, or is indented too far.
            yield "\n".join(["```diff", *(line for _, lines in of_stack for line in lines), "```"])
        if is_folded:
            yield "</details>"


def _truncation_notice(items: Sequence[_CommentItem], shown: int, detailed: int) -> Iterator[str]:
    dropped = Counter(item.section for item in items[shown:])
    parts = [f'{counted_noun(count, "item")} under "{section}"' for section, count in dropped.items()]
    if bare := sum(len(item.lines) > 1 for item in items[detailed:shown]):
        parts.append(f"the details of {counted_noun(bare, 'change')}")
    if parts:
        yield (
            f"**To fit in a comment, this leaves out {', '.join(parts)}.** "
            "Run the command without `--format markdown` to see everything."
        )


def _inline_code(text: str) -> str:
    return "`" + _truncated(text).replace("`", r"\x60") + "`"


def _truncated(text: str) -> str:
    text = escaped(text)
    surplus = len(text) - _MAX_LINE_LENGTH
    return f"{text[:_MAX_LINE_LENGTH]} [{counted_noun(surplus, 'character')} cut]" if surplus > 0 else text
