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

from ..all_stacks import StackCommandResult
from ..planning.fail_on import FailOnOption
from ..planning.model import DeployPlan, PlanAction, PlanEntry
from . import all_stacks_view, plan_view
from .formatting import DETAIL_LINE_INDENT
from .terminal import ConsolePrinter, StyledText
from .text import escape_control_characters, format_count_with_noun

PULL_REQUEST_COMMENT_IDENTIFIER = "<!-- cdk-settle plan -->"
"""A workflow finds its earlier comment by this line."""
MAX_GITHUB_COMMENT_BYTES = 65_000
"""GitHub allows 65,536 characters in a comment, which leaves room for a workflow to add a line."""

_DESTRUCTIVE_ACTIONS = (PlanAction.DELETE, PlanAction.REPLACE, PlanAction.MAY_DELETE, PlanAction.MAY_REPLACE)
_MAX_LINE_LENGTH, _MAX_LINES_PER_ENTRY = 400, 40
_LINE_WRAP_WIDTH = 110


class _PlanCommentSection(StrEnum):
    """The comment's sections, in order. A comment that is too long is cut from the end."""

    DESTRUCTIVE_CHANGES = "Destructive changes"
    STACKS_THAT_COULD_NOT_BE_PLANNED = "Not planned"
    CHANGES_THAT_BLOCK_DEPLOY = "The deploy would be refused"
    CHANGES_THAT_FAIL_CI_CHECK = "Other changes that fail the check"
    NOT_CHECKED_WARNINGS = "Not checked"
    STACK_SUMMARIES = "Stacks"
    OTHER_CHANGES = "Other changes"


@dataclass(frozen=True)
class _PullRequestCommentItem:
    section: _PlanCommentSection
    stack: str
    lines: Sequence[str]
    """The lines of one entry in the pull request comment: a summary, and then details that may be cut."""


class _InMemoryPrinter(ConsolePrinter):
    """Collects the lines that a terminal would show, without colour."""

    def __init__(self) -> None:
        self.width = _LINE_WRAP_WIDTH
        self.lines: list[str] = []

    def print_line(self, *pieces: StyledText, indent: int = 0) -> None:
        text = "".join(piece if isinstance(piece, str) else piece[0] for piece in pieces)
        self.lines.append(" " * indent + _escape_and_truncate_line(text))


def format_pull_request_comment(
    outcomes: Sequence[StackCommandResult[DeployPlan]], fail_on: FailOnOption | None
) -> str:
    opening = [PULL_REQUEST_COMMENT_IDENTIFIER, "## cdk-settle plan", all_stacks_view.format_plan_totals(outcomes)]
    if fail_on:
        opening.insert(2, f"**{all_stacks_view.format_pass_or_fail_message(outcomes, fail_on, f'`{fail_on}`')}**")
    found = [item for outcome in outcomes for item in _comment_items_for_stack(outcome, fail_on)]
    items = [item for section in _PlanCommentSection for item in found if item.section is section]

    def text(shown: int, detailed: int) -> str:
        return (
            "\n\n".join(
                [
                    *opening,
                    *_truncation_notice(items, shown, detailed),
                    *_render_markdown_sections(items[:shown], detailed),
                ]
            )
            + "\n"
        )

    # Details are cut before whole entries are, so that a long value never hides a deletion.
    shown = _max_items_within_comment_limit(len(items), lambda count: text(count, 0))
    detailed = _max_items_within_comment_limit(shown, lambda count: text(shown, count))
    return text(shown, detailed)


def _max_items_within_comment_limit(total: int, text: Callable[[int], str]) -> int:
    def is_too_long(count: int) -> bool:
        return len(text(count).encode()) > MAX_GITHUB_COMMENT_BYTES

    return bisect_left(range(1, total + 1), True, key=is_too_long) if is_too_long(total) else total


def _comment_items_for_stack(
    outcome: StackCommandResult[DeployPlan], fail_on: FailOnOption | None
) -> Iterator[_PullRequestCommentItem]:
    plan, environment = outcome.result, all_stacks_view.cdk_environment_uri(outcome)
    stack = f"{_markdown_inline_code(outcome.stack_artifact.path)} in {_markdown_inline_code(environment)}"
    if plan is None:
        yield _PullRequestCommentItem(
            _PlanCommentSection.STACKS_THAT_COULD_NOT_BE_PLANNED, stack, [_format_wrapped_paragraph(str(outcome.error))]
        )
    else:
        failing = {id(entry) for entry in fail_on.failing_plan_entries(plan)} if fail_on else set()
        for entry in sorted(plan.changes, key=_destructiveness_sort_key):
            yield _PullRequestCommentItem(
                _comment_section_for_change(entry, id(entry) in failing), stack, _format_plan_entry_lines(entry)
            )
    yield from (
        _PullRequestCommentItem(_PlanCommentSection.NOT_CHECKED_WARNINGS, stack, [_format_wrapped_paragraph(gap)])
        for gap in outcome.not_checked_warnings
    )
    summary = "**not planned**" if plan is None else plan_view.format_change_counts(plan) or "no changes"
    yield _PullRequestCommentItem(_PlanCommentSection.STACK_SUMMARIES, stack, [f"- {stack}: {summary}"])


def _destructiveness_sort_key(entry: PlanEntry) -> int:
    return (
        _DESTRUCTIVE_ACTIONS.index(entry.action) if entry.action in _DESTRUCTIVE_ACTIONS else len(_DESTRUCTIVE_ACTIONS)
    )


def _comment_section_for_change(entry: PlanEntry, fails: bool) -> _PlanCommentSection:
    if entry.action in _DESTRUCTIVE_ACTIONS:
        return _PlanCommentSection.DESTRUCTIVE_CHANGES
    if entry.action is PlanAction.REFUSE_DEPLOY:
        return _PlanCommentSection.CHANGES_THAT_BLOCK_DEPLOY
    return _PlanCommentSection.CHANGES_THAT_FAIL_CI_CHECK if fails else _PlanCommentSection.OTHER_CHANGES


def _format_plan_entry_lines(entry: PlanEntry) -> list[str]:
    printer = _InMemoryPrinter()
    plan_view.print_plan_entry(printer, entry)
    if (surplus := len(printer.lines) - _MAX_LINES_PER_ENTRY) > 1:
        # A long plan entry is cut in the middle, since its end says what is lost with the resource.
        half = _MAX_LINES_PER_ENTRY // 2
        printer.lines[half:-half] = [f"{' ' * DETAIL_LINE_INDENT}[{surplus} lines cut]"]
    return printer.lines


def _format_wrapped_paragraph(text: str) -> str:
    printer = _InMemoryPrinter()
    printer.print_paragraph(text, indent=DETAIL_LINE_INDENT)
    return "\n".join(printer.lines)


def _render_markdown_sections(items: Sequence[_PullRequestCommentItem], detailed: int) -> Iterator[str]:
    """Render the pull request comment's sections. Only the first `detailed` entries keep their details."""
    kept = [(item, item.lines if index < detailed else item.lines[:1]) for index, item in enumerate(items)]
    for section, members in groupby(kept, lambda pair: pair[0].section):
        is_folded = section is _PlanCommentSection.OTHER_CHANGES
        yield f"<details><summary>{section}</summary>" if is_folded else f"### {section}"
        if section is _PlanCommentSection.STACK_SUMMARIES:
            yield "\n".join(line for _, lines in members for line in lines)
            continue
        for stack, of_stack in groupby(members, lambda pair: pair[0].stack):
            yield stack
            # No line can close the code block: each starts with an action's sign, or is indented too far.
            yield "\n".join(["```diff", *(line for _, lines in of_stack for line in lines), "```"])
        if is_folded:
            yield "</details>"


def _truncation_notice(items: Sequence[_PullRequestCommentItem], shown: int, detailed: int) -> Iterator[str]:
    dropped = Counter(item.section for item in items[shown:])
    parts = [f'{format_count_with_noun(count, "item")} under "{section}"' for section, count in dropped.items()]
    if bare := sum(len(item.lines) > 1 for item in items[detailed:shown]):
        parts.append(f"the details of {format_count_with_noun(bare, 'change')}")
    if parts:
        yield (
            f"**To fit in a comment, this leaves out {', '.join(parts)}.** "
            "Run the command without `--format markdown` to see everything."
        )


def _markdown_inline_code(text: str) -> str:
    return "`" + _escape_and_truncate_line(text).replace("`", r"\x60") + "`"


def _escape_and_truncate_line(text: str) -> str:
    text = escape_control_characters(text)
    surplus = len(text) - _MAX_LINE_LENGTH
    return f"{text[:_MAX_LINE_LENGTH]} [{format_count_with_noun(surplus, 'character')} cut]" if surplus > 0 else text
