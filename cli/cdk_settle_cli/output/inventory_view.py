"""Prints the output of `list`, and the resource that `release` or `delete` is about to change."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from rich.cells import cell_len

from ..inventory import InventoryResource, ResourceOwnership
from .formatting import (
    DETAIL_LINE_INDENT,
    format_as_sentence,
    resource_type_display_name,
)
from .terminal import ConsolePrinter
from .text import escape_control_characters

_COLOUR_BY_OWNERSHIP = {
    ResourceOwnership.IN_STACK: "green",
    ResourceOwnership.REPLACED_AWAITING_DELETION: "cyan",
    ResourceOwnership.ORPHAN: "yellow",
    ResourceOwnership.NO_OWNERSHIP_TAGS: "dim",
}


def print_resource_list(printer: ConsolePrinter, items: Sequence[InventoryResource], region: str, what: str) -> None:
    """Print a table with one line for each resource, or group by stack if the terminal is too narrow."""
    if not items:
        printer.print_line(f"No {what} in {region}.")
        return
    rows = [("STACK", "LOGICAL ID", "STATE", "OWNERSHIP", "ARN")]
    rows += [
        (
            escape_control_characters(i.stack or "-"),
            escape_control_characters(i.logical_id or "-"),
            i.state,
            i.ownership,
            i.arn,
        )
        for i in items
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    if printer.width and sum(widths) + 2 * (len(widths) - 1) > printer.width:
        _print_resources_by_stack(printer, items)
        return
    for row, item in zip(rows, (None, *items), strict=True):
        cells = [cell + " " * (width + 2 - cell_len(cell)) for cell, width in zip(row[:-1], widths, strict=False)]
        styles = ["", "", "", _COLOUR_BY_OWNERSHIP[item.ownership], ""] if item else ["bold"] * len(row)
        printer.print_line(*zip((*cells, row[-1]), styles, strict=True))


def _print_resources_by_stack(printer: ConsolePrinter, items: Sequence[InventoryResource]) -> None:
    for index, (stack, members) in enumerate(groupby(items, lambda item: item.stack)):
        if index:
            printer.print_line()
        printer.print_line((f"Stack {stack}" if stack else "No stack", "bold"))
        for item in members:
            ownership = (item.ownership, _COLOUR_BY_OWNERSHIP[item.ownership])
            printer.print_line(
                f"{item.logical_id or resource_type_display_name(item.type)}  {item.state}  ", ownership, indent=2
            )
            printer.print_line((item.arn, "dim"), indent=DETAIL_LINE_INDENT)
            if item.reason:
                printer.print_paragraph(format_as_sentence(item.reason), indent=DETAIL_LINE_INDENT)


def print_resource_to_delete_or_release(
    printer: ConsolePrinter, verb: str, item: InventoryResource, details: Sequence[str]
) -> None:
    printer.print_line(
        (verb, "bold red"), f" {resource_type_display_name(item.type)} ", (item.name, "bold"), f" ({item.state})"
    )
    printer.print_line((item.arn, "dim"), indent=DETAIL_LINE_INDENT)
    for detail in details:
        printer.print_paragraph(detail, indent=DETAIL_LINE_INDENT)
    printer.print_line()
