"""Prints the plan of one stack."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from cdk_settle_handlers.deployed.difference import PropertyDifference
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.unknown import UNRESOLVED_VALUE

from ..planning.model import Action, Plan, PlanEntry
from .formatting import (
    DETAIL_INDENT,
    as_sentence,
    differing_values,
    format_value,
    print_advice,
    print_heading,
    print_value_pair,
)
from .terminal import Printer, StyledText

_SIGN_AND_STYLE = {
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


def print_plan(printer: Printer, planned: Plan) -> None:
    is_settle_resource = [one for one in planned.changes if one.type in KINDS]
    others = [one for one in planned.changes if one.type not in KINDS]
    for one in others:
        print_entry(printer, one)
    if others:
        printer.line()
    # The cdk-settle resources come last, so that they stay on the screen beside the summary.
    for one in is_settle_resource:
        print_entry(printer, one)
        printer.line()
    where = f"Stack {planned.stack} in {planned.region}"
    summary = count_by_action(planned)
    printer.paragraph(f"{where}: {summary or 'no changes'}.", style="bold" if summary else "green")
    if planned.refusals:
        printer.paragraph("This plan cannot be applied, since the deploy would be refused.", style="red")


def count_by_action(planned: Plan) -> str:
    counts = Counter(one.action for one in planned.changes)
    return ", ".join(f"{counts[action]} {action_label(action)}" for action in Action if counts[action])


def action_label(action: Action) -> str:
    return action.replace("-", " ")


def print_entry(printer: Printer, change: PlanEntry) -> None:
    sign, style = _SIGN_AND_STYLE[change.action]
    is_settle_resource = change.type in KINDS
    verdict = (f"{sign} {action_label(change.action)}", style)
    print_heading(printer, verdict, change.address, change.type, change.id if is_settle_resource else None)
    if change.forcing:
        certain = change.action is Action.REPLACE
        why = "Replacement is forced by" if certain else "Replacement hangs on the value of"
        printer.paragraph(f"{why} {', '.join(change.forcing)}.", indent=DETAIL_INDENT, style=style)
    for difference in change.differences:
        _print_difference(
            printer, difference, change.drifted, is_new=change.id is None, is_settle_resource=is_settle_resource
        )
    print_advice(printer, change.reason and as_sentence(change.reason), change.command)


def _print_difference(
    printer: Printer, one: PropertyDifference, drifted: Collection[str], *, is_new: bool, is_settle_resource: bool
) -> None:
    note: list[StyledText] = [(" (drift)", "magenta")] if one.path in drifted else []
    if one.hidden:
        why = f" {UNRESOLVED_VALUE!r}" if one.unknown else " (values are not shown)" if is_settle_resource else ""
        printer.line(one.path, (why, "dim"), *note, indent=DETAIL_INDENT)
        return
    for path, live, declared in differing_values(one):
        if is_new:
            print_value_pair(printer, path, [], [(format_value(declared), "green")])
        elif live == declared and not one.unknown:
            print_value_pair(printer, path, [], [format_value(declared), (" (already so)", "dim")])
        else:
            print_value_pair(
                printer, path, [(format_value(live), "red")], ["-> ", (format_value(declared), "green"), *note]
            )
