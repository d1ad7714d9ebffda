"""How inventories, drift and plans read."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from rich.cells import cell_len

from cdk_settle_handlers.deployed.difference import Difference
from cdk_settle_handlers.deployed.drift import DIFFERS, Finding, Report
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.unknown import UNKNOWN

from ..inventory import Item, Ownership
from ..planning.model import Action, Entry, Plan
from .terminal import Page, Piece
from .text import counted, escaped

_OWNERSHIP_STYLES = {
    Ownership.HELD: "green",
    Ownership.RETIRING: "cyan",
    Ownership.ORPHAN: "yellow",
    Ownership.UNMARKED: "dim",
}
_SIGNS = {
    Action.RETIRING: ("=", "cyan"),
    Action.CREATE: ("+", "green"),
    Action.ADOPT: ("+", "green"),
    Action.UPDATE: ("~", "yellow"),
    Action.MAY_UPDATE: ("~", "yellow"),
    Action.FIX: ("~", "yellow"),
    Action.REPLACE: ("!", "bold red"),
    Action.MAY_REPLACE: ("!", "red"),
    Action.DELETE: ("-", "red"),
    Action.MAY_DELETE: ("-", "red"),
    Action.RETAIN: ("-", "cyan"),
    Action.RELEASE: ("-", "cyan"),
    Action.FORGET: ("-", "cyan"),
    Action.DRIFT: ("?", "magenta"),
    Action.REFUSE: ("x", "bold red"),
}
_DETAIL = 4


def noun(type_name: str) -> str:
    return KINDS[type_name].model.noun if type_name in KINDS else type_name


def inventory(page: Page, items: Sequence[Item], region: str, what: str) -> None:
    """One line for each resource where that fits, and always in a pipe."""
    if not items:
        page.line(f"No {what} in {region}.")
        return
    rows = [("STACK", "LOGICAL ID", "STATE", "OWNERSHIP", "ARN")]
    rows += [(escaped(i.stack or "-"), escaped(i.logical_id or "-"), i.state, i.ownership, i.arn) for i in items]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    if page.width and sum(widths) + 2 * (len(widths) - 1) > page.width:
        _inventory_by_stack(page, items)
        return
    for row, item in zip(rows, (None, *items), strict=True):
        cells = [cell + " " * (width + 2 - cell_len(cell)) for cell, width in zip(row[:-1], widths, strict=False)]
        styles = ["", "", "", _OWNERSHIP_STYLES[item.ownership], ""] if item else ["bold"] * len(row)
        page.line(*zip((*cells, row[-1]), styles, strict=True))


def _inventory_by_stack(page: Page, items: Sequence[Item]) -> None:
    for index, (stack, members) in enumerate(groupby(items, lambda item: item.stack)):
        if index:
            page.line()
        page.line((f"Stack {stack}" if stack else "No stack", "bold"))
        for item in members:
            ownership = (item.ownership, _OWNERSHIP_STYLES[item.ownership])
            page.line(f"{item.logical_id or noun(item.type)}  {item.state}  ", ownership, indent=2)
            page.line((item.arn, "dim"), indent=_DETAIL)
            if item.reason:
                page.prose(_sentence(item.reason), indent=_DETAIL)


def target(page: Page, verb: str, item: Item, details: Sequence[str]) -> None:
    page.line((verb, "bold red"), f" {noun(item.type)} ", (item.name, "bold"), f" ({item.state})")
    page.line((item.arn, "dim"), indent=_DETAIL)
    for detail in details:
        page.prose(detail, indent=_DETAIL)
    page.line()


def drift(page: Page, report: Report) -> None:
    findings(page, report.findings)
    stack, total = report.stack, counted(len(report.resources), "resource")
    for resource in (one for one in report.resources if one.unchecked):
        paths = ", ".join(resource.unchecked)
        page.prose(f"Not checked, because of a dynamic reference: {paths} of {resource.declaration.address}.")
    for resource in report.resources:
        for note in resource.notes:
            page.prose(f"Note on {resource.declaration.address}: {note}.")
    if stack.is_busy:
        page.prose(f"Stack {stack.name} is {stack.status}, so this may pass.")
    if drifted := sum(bool(resource.findings) for resource in report.resources):
        page.prose(f"Stack {stack.name}: drift in {drifted} of {total}.", style="bold")
    else:
        page.prose(f"Stack {stack.name}: no drift in {total}.", style="green")


def findings(page: Page, found: Sequence[Finding]) -> None:
    for finding in found:
        style = "yellow" if finding.mendable else "red"
        _heading(page, (finding.problem, style), finding.address, finding.type, finding.id)
        if finding.summary != DIFFERS:
            page.prose(_sentence(finding.summary), indent=_DETAIL)
        for difference in finding.differences:
            for path, live, declared in _fields(difference):
                if difference.hidden:
                    page.line(f"{path}: differs (values are not shown)", indent=_DETAIL)
                else:
                    _pair(page, path, ["live ", (_show(live), "red"), ","], ["declared ", (_show(declared), "green")])
        for loss in finding.losses.values():
            page.prose(_sentence(loss), indent=_DETAIL, style="red")
        _advice(page, finding.advice, finding.command)
        page.line()


def plan(page: Page, planned: Plan) -> None:
    ours = [one for one in planned.changes if one.type in KINDS]
    others = [one for one in planned.changes if one.type not in KINDS]
    for one in others:
        entry(page, one)
    if others:
        page.line()
    # Ours come last, next to the summary, where a long plan does not scroll them away.
    for one in ours:
        entry(page, one)
        page.line()
    where = f"Stack {planned.stack} in {planned.region}"
    summary = tally(planned)
    page.prose(f"{where}: {summary or 'no changes'}.", style="bold" if summary else "green")
    if planned.refusals:
        page.prose("This plan cannot be applied, since the deploy would be refused.", style="red")


def tally(planned: Plan) -> str:
    counts = Counter(one.action for one in planned.changes)
    return ", ".join(f"{counts[action]} {verb(action)}" for action in Action if counts[action])


def verb(action: Action) -> str:
    return action.replace("-", " ")


def entry(page: Page, change: Entry) -> None:
    sign, style = _SIGNS[change.action]
    ours = change.type in KINDS
    verdict = (f"{sign} {verb(change.action)}", style)
    _heading(page, verdict, change.address, change.type, change.id if ours else None)
    if change.forcing:
        certain = change.action is Action.REPLACE
        why = "Replacement is forced by" if certain else "Replacement hangs on the value of"
        page.prose(f"{why} {', '.join(change.forcing)}.", indent=_DETAIL, style=style)
    for difference in change.differences:
        _planned_difference(page, difference, change.drifted, is_new=change.id is None, ours=ours)
    _advice(page, change.reason and _sentence(change.reason), change.command)


def _planned_difference(page: Page, one: Difference, drifted: Collection[str], *, is_new: bool, ours: bool) -> None:
    note: list[Piece] = [(" (drift)", "magenta")] if one.path in drifted else []
    if one.hidden:
        why = f" {UNKNOWN!r}" if one.unknown else " (values are not shown)" if ours else ""
        page.line(one.path, (why, "dim"), *note, indent=_DETAIL)
        return
    for path, live, declared in _fields(one):
        if is_new:
            _pair(page, path, [], [(_show(declared), "green")])
        elif live == declared and not one.unknown:
            _pair(page, path, [], [_show(declared), (" (already so)", "dim")])
        else:
            _pair(page, path, [(_show(live), "red")], ["-> ", (_show(declared), "green"), *note])


def _heading(page: Page, verdict: tuple[str, str], address: str, type_name: str, physical_id: str | None) -> None:
    kind = "" if type_name == "Outputs" else noun(type_name)
    fits = page.width is None or cell_len(f"{verdict[0]} {address}  {kind}") <= page.width
    page.line(verdict, " ", (address, "bold"), f"  {kind}" if kind and fits else "")
    if not fits:
        page.line(kind, indent=_DETAIL)
    if physical_id:
        page.line((physical_id, "dim"), indent=_DETAIL)


def _pair(page: Page, path: str, first: Sequence[Piece], second: Sequence[Piece]) -> None:
    """On one line if that fits, and else each value on its own."""
    pieces = [f"{path}: ", *first, " " if first else "", *second]
    length = _DETAIL + sum(cell_len(piece if isinstance(piece, str) else piece[0]) for piece in pieces)
    if page.width is None or length <= page.width:
        page.line(*pieces, indent=_DETAIL)
        return
    page.line(f"{path}:", indent=_DETAIL)
    for half in filter(None, (first, second)):
        page.line(*half, indent=_DETAIL + 2)


def _advice(page: Page, advice: str | None, command: str | None) -> None:
    if advice:
        page.prose(advice, indent=_DETAIL)
    if command:
        page.line((command, "cyan"), indent=_DETAIL + 2)


def _fields(difference: Difference) -> Iterator[tuple[str, Any, Any]]:
    """Of two records, only the fields that differ."""
    live, declared = difference.live, difference.declared
    if isinstance(declared, Mapping) and isinstance(live, Mapping | None) and live != declared:
        live = live or {}
        differing = (key for key in {**live, **declared} if live.get(key) != declared.get(key))
        yield from ((f"{difference.path}.{key}", live.get(key), declared.get(key)) for key in differing)
    else:
        yield difference.path, live, declared


def _show(value: Any) -> str:
    unknown = repr(UNKNOWN)
    return "unset" if value is None else json.dumps(value, ensure_ascii=False).replace(f'"{unknown}"', unknown)


def _sentence(text: str) -> str:
    """Only our own opening words get a capital: a name, an id or a property keeps its spelling."""
    opening = text.partition(" ")[0]
    if opening in ("it", "its", "the", "no", "what", "changing", "services", "job", "this"):
        text = text[0].upper() + text[1:]
    return text if text.endswith((".", ":")) else f"{text}."
