"""Prints the drift of one stack."""

from __future__ import annotations

from collections.abc import Sequence

from cdk_settle_handlers.deployed.findings import DEFAULT_DRIFT_SUMMARY, DriftFinding, DriftReport

from .formatting import (
    DETAIL_INDENT,
    as_sentence,
    differing_values,
    format_value,
    print_advice,
    print_heading,
    print_value_pair,
)
from .terminal import Printer
from .text import counted_noun


def print_drift(printer: Printer, report: DriftReport) -> None:
    print_findings(printer, report.findings)
    stack, total = report.stack, counted_noun(len(report.resources), "resource")
    for resource in (one for one in report.resources if one.dynamic_reference_paths):
        paths = ", ".join(resource.dynamic_reference_paths)
        printer.paragraph(f"Not checked, because of a dynamic reference: {paths} of {resource.declaration.address}.")
    for resource in report.resources:
        for note in resource.notes:
            printer.paragraph(f"Note on {resource.declaration.address}: {note}.")
    if stack.is_busy:
        printer.paragraph(f"Stack {stack.name} is {stack.status}, so this may pass.")
    if drifted := sum(bool(resource.findings) for resource in report.resources):
        printer.paragraph(f"Stack {stack.name}: drift in {drifted} of {total}.", style="bold")
    else:
        printer.paragraph(f"Stack {stack.name}: no drift in {total}.", style="green")


def print_findings(printer: Printer, found: Sequence[DriftFinding]) -> None:
    for finding in found:
        style = "yellow" if finding.is_fixable else "red"
        print_heading(printer, (finding.problem, style), finding.address, finding.type, finding.id)
        if finding.summary != DEFAULT_DRIFT_SUMMARY:
            printer.paragraph(as_sentence(finding.summary), indent=DETAIL_INDENT)
        for difference in finding.differences:
            for path, live, declared in differing_values(difference):
                if difference.hidden:
                    printer.line(f"{path}: differs (values are not shown)", indent=DETAIL_INDENT)
                else:
                    print_value_pair(
                        printer,
                        path,
                        ["live ", (format_value(live), "red"), ","],
                        ["declared ", (format_value(declared), "green")],
                    )
        for loss in finding.losses.values():
            printer.paragraph(as_sentence(loss), indent=DETAIL_INDENT, style="red")
        print_advice(printer, finding.advice, finding.command)
        printer.line()
