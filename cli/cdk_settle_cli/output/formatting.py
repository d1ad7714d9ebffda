"""Formatting that the outputs of `list`, `drift`, `plan` and `status` share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from cdk_settle_handlers.deployed.difference import PropertyDifference
from cdk_settle_handlers.deployed.values import format_value_for_message
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.unknown import UNRESOLVED_VALUE

from .terminal import ConsolePrinter, StyledText

DETAIL_LINE_INDENT = 4


def resource_type_display_name(type_name: str) -> str:
    return KINDS[type_name].model.type_display_name if type_name in KINDS else type_name


def print_resource_heading(
    printer: ConsolePrinter, verdict: tuple[str, str], address: str, type_name: str, physical_id: str | None
) -> None:
    kind = "" if type_name == "Outputs" else resource_type_display_name(type_name)
    fits = printer.width is None or cell_len(f"{verdict[0]} {address}  {kind}") <= printer.width
    printer.print_line(verdict, " ", (address, "bold"), f"  {kind}" if kind and fits else "")
    if not fits:
        printer.print_line(kind, indent=DETAIL_LINE_INDENT)
    if physical_id:
        printer.print_line((physical_id, "dim"), indent=DETAIL_LINE_INDENT)


def print_old_and_new_value(
    printer: ConsolePrinter, path: str, first: Sequence[StyledText], second: Sequence[StyledText]
) -> None:
    """Print both values on one line if they fit, and otherwise each on its own line."""
    pieces = [f"{path}: ", *first, " " if first else "", *second]
    length = DETAIL_LINE_INDENT + sum(cell_len(piece if isinstance(piece, str) else piece[0]) for piece in pieces)
    if printer.width is None or length <= printer.width:
        printer.print_line(*pieces, indent=DETAIL_LINE_INDENT)
        return
    printer.print_line(f"{path}:", indent=DETAIL_LINE_INDENT)
    for half in filter(None, (first, second)):
        printer.print_line(*half, indent=DETAIL_LINE_INDENT + 2)


def print_advice_and_suggested_command(printer: ConsolePrinter, advice: str | None, command: str | None) -> None:
    if advice:
        printer.print_paragraph(advice, indent=DETAIL_LINE_INDENT)
    if command:
        printer.print_line((command, "cyan"), indent=DETAIL_LINE_INDENT + 2)


def split_map_difference_by_key(difference: PropertyDifference) -> Iterator[tuple[str, Any, Any]]:
    """Split a difference between two mappings into the keys that differ."""
    live, declared = difference.live, difference.declared
    if isinstance(declared, Mapping) and isinstance(live, Mapping | None) and live != declared:
        live = live or {}
        differing = (key for key in {**live, **declared} if live.get(key) != declared.get(key))
        yield from ((f"{difference.path}.{key}", live.get(key), declared.get(key)) for key in differing)
    else:
        yield difference.path, live, declared


def format_property_value(value: Any) -> str:
    unknown = repr(UNRESOLVED_VALUE)
    return format_value_for_message(value).replace(f'"{unknown}"', unknown)


def format_as_sentence(text: str) -> str:
    """Add a full stop, and capitalize the first word unless it may be a name, an id or a property."""
    opening = text.partition(" ")[0]
    if opening in ("it", "its", "the", "no", "what", "changing", "services", "job", "this"):
        text = text[0].upper() + text[1:]
    return text if text.endswith((".", ":")) else f"{text}."
