"""Prints the drift of one stack."""

from __future__ import annotations

from collections.abc import Sequence

from cdk_settle_handlers.deployed.findings import DEFAULT_DRIFT_SUMMARY, DriftFinding, DriftReport

from .formatting import (
    DETAIL_LINE_INDENT,
    format_as_sentence,
    format_property_value,
    print_advice_and_suggested_command,
    print_old_and_new_value,
    print_resource_heading,
    split_map_difference_by_key,
)
from .terminal import ConsolePrinter
from .text import format_count_with_noun


def print_drift(printer: ConsolePrinter, report: DriftReport) -> None:
    print_drift_findings(printer, report.findings)
    stack, total = report.stack, format_count_with_noun(len(report.resources), "resource")
    for resource in (one for one in report.resources if one.dynamic_reference_paths):
        paths = ", ".join(resource.dynamic_reference_paths)
        printer.print_paragraph(
            f"Not checked, because of a dynamic reference: {paths} of {resource.declaration.address}."
        )
    for resource in report.resources:
        for note in resource.notes:
            printer.print_paragraph(f"Note on {resource.declaration.address}: {note}.")
    if stack.is_busy:
        printer.print_paragraph(f"Stack {stack.name} is {stack.status}, so this may pass.")
    if drifted := sum(bool(resource.findings) for resource in report.resources):
        printer.print_paragraph(f"Stack {stack.name}: drift in {drifted} of {total}.", style="bold")
    else:
        printer.print_paragraph(f"Stack {stack.name}: no drift in {total}.", style="green")


def print_drift_findings(printer: ConsolePrinter, found: Sequence[DriftFinding]) -> None:
    for finding in found:
        style = "yellow" if finding.is_fixable else "red"
        print_resource_heading(printer, (finding.problem, style), finding.address, finding.type, finding.id)
        if finding.summary != DEFAULT_DRIFT_SUMMARY:
            printer.print_paragraph(format_as_sentence(finding.summary), indent=DETAIL_LINE_INDENT)
        for difference in finding.differences:
            for path, live, declared in split_map_difference_by_key(difference):
                if difference.hidden:
                    printer.print_line(f"{path}: differs (values are not shown)", indent=DETAIL_LINE_INDENT)
                else:
                    print_old_and_new_value(
                        printer,
                        path,
                        ["live ", (format_property_value(live), "red"), ","],
                        ["declared ", (format_property_value(declared), "green")],
                    )
        for loss in finding.losses.values():
            printer.print_paragraph(format_as_sentence(loss), indent=DETAIL_LINE_INDENT, style="red")
        print_advice_and_suggested_command(printer, finding.advice, finding.command)
        printer.print_line()
