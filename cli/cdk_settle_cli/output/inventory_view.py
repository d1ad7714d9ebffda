"""Prints the output of `list`, and the resource that `release` or `delete` is about to change."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from rich.cells import cell_len

from ..inventory import InventoryItem, Ownership
from .formatting import (
    DETAIL_INDENT,
    as_sentence,
    noun_for_type,
)
from .terminal import Printer
from .text import escaped

_OWNERSHIP_STYLES = {
    Ownership.IN_STACK: "green",
    Ownership.RETIRING: "cyan",
    Ownership.ORPHAN: "yellow",
    Ownership.UNMARKED: "dim",
}


def print_inventory(printer: Printer, items: Sequence[InventoryItem], region: str, what: str) -> None:
    """Print a table with one line for each resource, or group by stack if the terminal is too narrow."""
    if not items:
        printer.line(f"No {what} in {region}.")
        return
    rows = [("STACK", "LOGICAL ID", "STATE", "OWNERSHIP", "ARN")]
    rows += [(escaped(i.stack or "-"), escaped(i.logical_id or "-"), i.state, i.ownership, i.arn) for i in items]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    if printer.width and sum(widths) + 2 * (len(widths) - 1) > printer.width:
        _print_grouped_by_stack(printer, items)
        return
    for row, item in zip(rows, (None, *items), strict=True):
        cells = [cell + " " * (width + 2 - cell_len(cell)) for cell, width in zip(row[:-1], widths, strict=False)]
        styles = ["", "", "", _OWNERSHIP_STYLES[item.ownership], ""] if item else ["bold"] * len(row)
        printer.line(*zip((*cells, row[-1]), styles, strict=True))


def _print_grouped_by_stack(printer: Printer, items: Sequence[InventoryItem]) -> None:
    for index, (stack, members) in enumerate(groupby(items, lambda item: item.stack)):
        if index:
            printer.line()
        printer.line((f"Stack {stack}" if stack else "No stack", "bold"))
        for item in members:
            ownership = (item.ownership, _OWNERSHIP_STYLES[item.ownership])
            printer.line(f"{item.logical_id or noun_for_type(item.type)}  {item.state}  ", ownership, indent=2)
            printer.line((item.arn, "dim"), indent=DETAIL_INDENT)
            if item.reason:
                printer.paragraph(as_sentence(item.reason), indent=DETAIL_INDENT)


def print_resource_to_change(printer: Printer, verb: str, item: InventoryItem, details: Sequence[str]) -> None:
    printer.line((verb, "bold red"), f" {noun_for_type(item.type)} ", (item.name, "bold"), f" ({item.state})")
    printer.line((item.arn, "dim"), indent=DETAIL_INDENT)
    for detail in details:
        printer.paragraph(detail, indent=DETAIL_INDENT)
    printer.line()
