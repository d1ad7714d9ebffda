"""Prints the plan of one stack."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from cdk_settle_handlers.deployed.difference import PropertyDifference
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.unknown import UNRESOLVED_VALUE

from ..planning.model import DeployPlan, PlanAction, PlanEntry
from .formatting import (
    DETAIL_LINE_INDENT,
    format_as_sentence,
    format_property_value,
    print_advice_and_suggested_command,
    print_old_and_new_value,
    print_resource_heading,
    split_map_difference_by_key,
)
from .terminal import ConsolePrinter, StyledText

_DIFF_SIGN_AND_COLOUR_BY_ACTION = {
    PlanAction.REPLACED_AWAITING_DELETION: ("=", "cyan"),
    PlanAction.CREATE: ("+", "green"),
    PlanAction.ADOPT_EXISTING: ("+", "green"),
    PlanAction.UPDATE: ("~", "yellow"),
    PlanAction.MAY_UPDATE: ("~", "yellow"),
    PlanAction.FIX_DRIFT: ("~", "yellow"),
    PlanAction.REPLACE: ("!", "bold red"),
    PlanAction.MAY_REPLACE: ("!", "red"),
    PlanAction.DELETE: ("-", "red"),
    PlanAction.MAY_DELETE: ("-", "red"),
    PlanAction.RETAIN: ("-", "cyan"),
    PlanAction.RELEASE_OWNERSHIP: ("-", "cyan"),
    PlanAction.STOP_TRACKING: ("-", "cyan"),
    PlanAction.UNFIXED_DRIFT: ("?", "magenta"),
    PlanAction.REFUSE_DEPLOY: ("x", "bold red"),
}


def print_plan(printer: ConsolePrinter, planned: DeployPlan) -> None:
    is_settle_resource = [one for one in planned.changes if one.type in KINDS]
    others = [one for one in planned.changes if one.type not in KINDS]
    for one in others:
        print_plan_entry(printer, one)
    if others:
        printer.print_line()
    # The cdk-settle resources come last, so that they stay on the screen beside the summary.
    for one in is_settle_resource:
        print_plan_entry(printer, one)
        printer.print_line()
    where = f"Stack {planned.stack} in {planned.region}"
    summary = format_change_counts(planned)
    printer.print_paragraph(f"{where}: {summary or 'no changes'}.", style="bold" if summary else "green")
    if planned.changes_that_block_deploy:
        printer.print_paragraph("This plan cannot be applied, since the deploy would be refused.", style="red")


def format_change_counts(planned: DeployPlan) -> str:
    counts = Counter(one.action for one in planned.changes)
    return ", ".join(f"{counts[action]} {plan_action_label(action)}" for action in PlanAction if counts[action])


def plan_action_label(action: PlanAction) -> str:
    return action.replace("-", " ")


def print_plan_entry(printer: ConsolePrinter, change: PlanEntry) -> None:
    sign, style = _DIFF_SIGN_AND_COLOUR_BY_ACTION[change.action]
    is_settle_resource = change.type in KINDS
    verdict = (f"{sign} {plan_action_label(change.action)}", style)
    print_resource_heading(printer, verdict, change.address, change.type, change.id if is_settle_resource else None)
    if change.forcing:
        certain = change.action is PlanAction.REPLACE
        why = "Replacement is forced by" if certain else "Replacement hangs on the value of"
        printer.print_paragraph(f"{why} {', '.join(change.forcing)}.", indent=DETAIL_LINE_INDENT, style=style)
    for difference in change.differences:
        _print_property_difference(
            printer, difference, change.drifted, is_new=change.id is None, is_settle_resource=is_settle_resource
        )
    print_advice_and_suggested_command(printer, change.reason and format_as_sentence(change.reason), change.command)


def _print_property_difference(
    printer: ConsolePrinter,
    one: PropertyDifference,
    drifted: Collection[str],
    *,
    is_new: bool,
    is_settle_resource: bool,
) -> None:
    note: list[StyledText] = [(" (drift)", "magenta")] if one.path in drifted else []
    if one.hidden:
        why = f" {UNRESOLVED_VALUE!r}" if one.unknown else " (values are not shown)" if is_settle_resource else ""
        printer.print_line(one.path, (why, "dim"), *note, indent=DETAIL_LINE_INDENT)
        return
    for path, live, declared in split_map_difference_by_key(one):
        if is_new:
            print_old_and_new_value(printer, path, [], [(format_property_value(declared), "green")])
        elif live == declared and not one.unknown:
            print_old_and_new_value(printer, path, [], [format_property_value(declared), (" (already so)", "dim")])
        else:
            print_old_and_new_value(
                printer,
                path,
                [(format_property_value(live), "red")],
                ["-> ", (format_property_value(declared), "green"), *note],
            )
