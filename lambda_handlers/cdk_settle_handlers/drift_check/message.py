"""Formats the result of a drift check as an SNS message, within the size limits of SNS."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..deployed.difference import Difference
from ..deployed.values import as_text
from ..model.wording import abbreviate, list_first_few
from ..runtime.redaction import redact
from .check import CheckedResource, CheckResult

MAX_SUBJECT_CHARACTERS = 99
MAX_MESSAGE_BYTES = 250_000
"""SNS allows 262,144 bytes in a message, and CloudWatch Logs allows the same in an event."""
_MAX_LINE_LENGTH = 2000
_MAX_VALUE_LENGTH = 400


def subject(stack_name: str, result: CheckResult) -> str:
    return f"{_headline(result)}: {stack_name}"[:MAX_SUBJECT_CHARACTERS]


def text(stack_name: str, result: CheckResult) -> str:
    """The parts that were not checked come first, so that truncation never removes them."""
    sections = {
        "Not checked": [f"  {what}: {why}" for what, why in result.not_checked.items()],
        "Repairs": [line for one in result.repaired for line in _redacted(one, _repair_lines(one))],
        "Drifted": [line for one in result.drifted for line in _redacted(one, _drift_lines(one))],
    }
    lines = [f"{_headline(result)} in stack {stack_name}."]
    for title, body in sections.items():
        lines += ["", f"{title}:", *body] if body else []
    if result.drifted:
        lines += ["", f"`cdk-settle reconcile {stack_name}` shows what can change in place, and asks before it does."]
    return "\n".join(_truncated_to_limit(lines, stack_name))


def not_checked_summary(result: CheckResult) -> str:
    return f"not checked: {list_first_few([f'{what} ({why})' for what, why in result.not_checked.items()])}"


def _headline(result: CheckResult) -> str:
    if result.drifted:
        return "Drift found by an incomplete check" if result.not_checked else "Drift found"
    if result.not_checked:
        return "Drift check incomplete"
    if result.is_deploying:
        return "Drift check skipped during a deploy"
    return "Drift repaired" if result.repaired else "No drift"


def _repair_lines(checked: CheckedResource) -> Iterator[str]:
    yield _resource_heading(checked)
    yield from (f"    {_format_difference(one, 'was')}" for one in checked.fixed)
    if checked.repair_message:
        yield f"    {checked.repair_message}"


def _drift_lines(checked: CheckedResource) -> Iterator[str]:
    for finding in checked.drift.findings:
        yield f"{_resource_heading(checked)}: {finding.summary}"
        for difference in finding.differences:
            why = checked.not_repaired.get(difference.path)
            yield f"    {_format_difference(difference, 'is')}" + (f". Not repaired: {why}" if why else "")
        if finding.advice:
            yield f"    {finding.advice} {finding.command or ''}".rstrip()
    if unchecked := checked.drift.dynamic_reference_paths:
        yield f"    Not compared, since they hold dynamic references: {', '.join(unchecked)}"


def _resource_heading(checked: CheckedResource) -> str:
    declaration = checked.drift.declaration
    return f"  {declaration.address} ({declaration.resource.physical_id})"


def _format_difference(difference: Difference, verb: str) -> str:
    if difference.hidden:
        return f"{difference.path} {verb} not as declared (values are not shown)"
    live, declared = (as_text(value, _MAX_VALUE_LENGTH) for value in (difference.live, difference.declared))
    return f"{difference.path} {verb} {live}, declared {declared}"


def _redacted(checked: CheckedResource, lines: Iterable[str]) -> Iterator[str]:
    """AWS's reason for a state can quote a declared value."""
    return (redact(line, checked.drift.manager.request.declarations) for line in lines)


def _truncated_to_limit(lines: list[str], stack_name: str) -> Iterator[str]:
    room = MAX_MESSAGE_BYTES - _MAX_LINE_LENGTH
    for index, line in enumerate(abbreviate(line, _MAX_LINE_LENGTH) for line in lines):
        room -= len(line.encode()) + 1
        if room < 0:
            yield f"... and {len(lines) - index} more lines. `cdk-settle drift {stack_name}` shows all drift."
            return
        yield line
