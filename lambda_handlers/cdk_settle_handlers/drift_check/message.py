"""Formats the result of a drift check as an SNS message, within the size limits of SNS."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..deployed.difference import PropertyDifference
from ..deployed.values import format_value_for_message
from ..model.wording import list_first_few, truncate_text
from ..runtime.redaction import redact_secrets
from .check import DriftCheckResult, ResourceDriftResult

MAX_SUBJECT_CHARACTERS = 99
MAX_MESSAGE_BYTES = 250_000
"""SNS allows 262,144 bytes in a message, and CloudWatch Logs allows the same in an event."""
_MAX_LINE_LENGTH = 2000
_MAX_SHOWN_VALUE_LENGTH = 400


def notification_subject(stack_name: str, result: DriftCheckResult) -> str:
    return f"{_drift_report_headline(result)}: {stack_name}"[:MAX_SUBJECT_CHARACTERS]


def notification_body(stack_name: str, result: DriftCheckResult) -> str:
    """Build the SNS message. What could not be checked comes first, so that truncation never removes it."""
    sections = {
        "Not checked": [f"  {what}: {why}" for what, why in result.unchecked_reason_by_part.items()],
        "Repairs": [
            line
            for one in result.repaired_resources
            for line in _redact_secrets_in_lines(one, _repair_report_lines(one))
        ],
        "Drifted": [
            line for one in result.drifted_resources for line in _redact_secrets_in_lines(one, _drift_report_lines(one))
        ],
    }
    lines = [f"{_drift_report_headline(result)} in stack {stack_name}."]
    for title, body in sections.items():
        lines += ["", f"{title}:", *body] if body else []
    if result.drifted_resources:
        lines += ["", f"`cdk-settle reconcile {stack_name}` shows what can change in place, and asks before it does."]
    return "\n".join(_truncate_to_sns_limit(lines, stack_name))


def summarize_unchecked_resources(result: DriftCheckResult) -> str:
    return (
        f"not checked: {list_first_few([f'{what} ({why})' for what, why in result.unchecked_reason_by_part.items()])}"
    )


def _drift_report_headline(result: DriftCheckResult) -> str:
    if result.drifted_resources:
        return "Drift found by an incomplete check" if result.unchecked_reason_by_part else "Drift found"
    if result.unchecked_reason_by_part:
        return "Drift check incomplete"
    if result.is_deploying:
        return "Drift check skipped during a deploy"
    return "Drift repaired" if result.repaired_resources else "No drift"


def _repair_report_lines(checked: ResourceDriftResult) -> Iterator[str]:
    yield _resource_heading(checked)
    yield from (f"    {_format_difference(one, 'was')}" for one in checked.fixed_differences)
    if checked.repair_message:
        yield f"    {checked.repair_message}"


def _drift_report_lines(checked: ResourceDriftResult) -> Iterator[str]:
    for finding in checked.drift.findings:
        yield f"{_resource_heading(checked)}: {finding.summary}"
        for difference in finding.differences:
            why = checked.unrepaired_reason_by_path.get(difference.path)
            yield f"    {_format_difference(difference, 'is')}" + (f". Not repaired: {why}" if why else "")
        if finding.advice:
            yield f"    {finding.advice} {finding.command or ''}".rstrip()
    if unchecked := checked.drift.dynamic_reference_paths:
        yield f"    Not compared, since they hold dynamic references: {', '.join(unchecked)}"


def _resource_heading(checked: ResourceDriftResult) -> str:
    declaration = checked.drift.declaration
    return f"  {declaration.address} ({declaration.resource.physical_id})"


def _format_difference(difference: PropertyDifference, verb: str) -> str:
    if difference.hidden:
        return f"{difference.path} {verb} not as declared (values are not shown)"
    live, declared = (
        format_value_for_message(value, _MAX_SHOWN_VALUE_LENGTH) for value in (difference.live, difference.declared)
    )
    return f"{difference.path} {verb} {live}, declared {declared}"


def _redact_secrets_in_lines(checked: ResourceDriftResult, lines: Iterable[str]) -> Iterator[str]:
    """Mask the secrets in these lines, since AWS's status reason can quote a declared value."""
    return (redact_secrets(line, checked.drift.manager.request.declarations) for line in lines)


def _truncate_to_sns_limit(lines: list[str], stack_name: str) -> Iterator[str]:
    room = MAX_MESSAGE_BYTES - _MAX_LINE_LENGTH
    for index, line in enumerate(truncate_text(line, _MAX_LINE_LENGTH) for line in lines):
        room -= len(line.encode()) + 1
        if room < 0:
            yield f"... and {len(lines) - index} more lines. `cdk-settle drift {stack_name}` shows all drift."
            return
        yield line
