"""Puts the result of a check into words, within the limits of SNS."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from ..deployed.difference import Difference
from ..model.wording import abbreviate, list_first_few
from ..runtime.redaction import redact
from .check import Checked, Result

MAX_SUBJECT_CHARACTERS = 99
MAX_MESSAGE_BYTES = 250_000
"""SNS takes 262,144, and so does one event of a log."""
_LONGEST_LINE = 2000


def subject(stack_name: str, result: Result) -> str:
    return f"{_verdict(result)}: {stack_name}"[:MAX_SUBJECT_CHARACTERS]


def text(stack_name: str, result: Result) -> str:
    """What the check lacks comes first, so that it is never what is cut off."""
    sections = {
        "Not checked": [f"  {what}: {why}" for what, why in result.gaps.items()],
        "Repairs": [line for one in result.repaired for line in _masked(one, _repairs(one))],
        "Drifted": [line for one in result.drifted for line in _masked(one, _drift(one))],
    }
    lines = [f"{_verdict(result)} in stack {stack_name}."]
    for title, body in sections.items():
        lines += ["", f"{title}:", *body] if body else []
    if result.drifted:
        lines += ["", f"`cdk-settle reconcile {stack_name}` shows what can change in place, and asks before it does."]
    return "\n".join(_fitting(lines, stack_name))


def lacking(result: Result) -> str:
    return f"not checked: {list_first_few([f'{what} ({why})' for what, why in result.gaps.items()])}"


def _verdict(result: Result) -> str:
    if result.drifted:
        return "Drift found by an incomplete check" if result.gaps else "Drift found"
    if result.gaps:
        return "Drift check incomplete"
    if result.is_deploying:
        return "Drift check skipped during a deploy"
    return "Drift repaired" if result.repaired else "No drift"


def _repairs(checked: Checked) -> Iterator[str]:
    yield _heading(checked)
    yield from (f"    {_stated(one, 'was')}" for one in checked.fixed)
    if checked.remark:
        yield f"    {checked.remark}"


def _drift(checked: Checked) -> Iterator[str]:
    for finding in checked.examined.findings:
        yield f"{_heading(checked)}: {finding.summary}"
        for difference in finding.differences:
            why = checked.withheld.get(difference.path)
            yield f"    {_stated(difference, 'is')}" + (f". Not repaired: {why}" if why else "")
        if finding.advice:
            yield f"    {finding.advice} {finding.command or ''}".rstrip()
    if unchecked := checked.examined.unchecked:
        yield f"    Not compared, since they hold dynamic references: {', '.join(unchecked)}"


def _heading(checked: Checked) -> str:
    declaration = checked.examined.declaration
    return f"  {declaration.address} ({declaration.resource.physical_id})"


def _stated(difference: Difference, verb: str) -> str:
    if difference.hidden:
        return f"{difference.path} {verb} not as declared (values are not shown)"
    return f"{difference.path} {verb} {_shown(difference.live)}, declared {_shown(difference.declared)}"


def _shown(value: Any) -> str:
    return "unset" if value is None else abbreviate(json.dumps(value, default=str, ensure_ascii=False), 400)


def _masked(checked: Checked, lines: Iterable[str]) -> Iterator[str]:
    """AWS's reason for a state can quote a declared value."""
    return (redact(line, checked.examined.manager.request.declarations) for line in lines)


def _fitting(lines: list[str], stack_name: str) -> Iterator[str]:
    room = MAX_MESSAGE_BYTES - _LONGEST_LINE
    for index, line in enumerate(abbreviate(line, _LONGEST_LINE) for line in lines):
        room -= len(line.encode()) + 1
        if room < 0:
            yield f"... and {len(lines) - index} more lines. `cdk-settle drift {stack_name}` shows all drift."
            return
        yield line
