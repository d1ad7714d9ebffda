"""Prints the plans or the drift of several stacks, and whether --fail-on fails the check."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from cdk_settle_handlers.deployed.findings import DriftReport

from ..all_stacks import StackOutcome
from ..planning.fail_on import FailOn
from ..planning.model import Plan
from . import drift_view, plan_view
from .terminal import Printer
from .text import counted_noun


def print_plan(printer: Printer, outcome: StackOutcome[Plan]) -> None:
    _print_stack_heading(printer, outcome)
    if outcome.result:
        plan_view.print_plan(printer, outcome.result)
    _print_error_and_unchecked(printer, outcome, "planned")


def print_drift(printer: Printer, outcome: StackOutcome[DriftReport]) -> None:
    _print_stack_heading(printer, outcome)
    if outcome.result:
        drift_view.print_drift(printer, outcome.result)
    elif not outcome.error:
        printer.paragraph(f"Stack {outcome.artifact.stack_name} is not deployed.", style="yellow")
    _print_error_and_unchecked(printer, outcome, "checked")


def print_plan_summary(printer: Printer, outcomes: Sequence[StackOutcome[Plan]], fail_on: FailOn | None) -> None:
    printer.paragraph(plan_totals(outcomes), style="bold")
    if fail_on is None:
        return
    failing = [(one, entry) for one in outcomes if one.result for entry in fail_on.failing_entries(one.result)]
    fails = failing or any(one.error for one in outcomes)
    printer.paragraph(check_result_text(outcomes, fail_on, str(fail_on)), style="bold red" if fails else "green")
    for outcome, entry in failing:
        printer.line(f"{plan_view.action_label(entry.action)} {entry.address} in {outcome.artifact.path}", indent=2)


def print_drift_summary(printer: Printer, outcomes: Sequence[StackOutcome[DriftReport]]) -> None:
    def state(outcome: StackOutcome[DriftReport]) -> str:
        if outcome.result:
            return "with drift" if outcome.result.findings else "without drift"
        return "not checked" if outcome.error else "not deployed"

    printer.paragraph(_count_by_state([state(one) for one in outcomes]), style="bold")


def plan_totals(outcomes: Sequence[StackOutcome[Plan]]) -> str:
    def state(plan: Plan | None) -> str:
        if plan is None:
            return "not planned"
        return "refused" if plan.refusals else "with changes" if plan.has_changes else "unchanged"

    return _count_by_state([state(one.result) for one in outcomes])


def check_result_text(outcomes: Sequence[StackOutcome[Plan]], fail_on: FailOn, option: str) -> str:
    """`option` is the --fail-on option, formatted for the output."""
    reasons = []
    if failing := sum(len(fail_on.failing_entries(one.result)) for one in outcomes if one.result):
        reasons.append(f"{option} matches {counted_noun(failing, 'change')}")
    if failed := sum(bool(one.error) for one in outcomes):
        reasons.append(f"{counted_noun(failed, 'stack')} could not be planned")
    return f"The check fails: {', and '.join(reasons)}." if reasons else f"The check passes: {option} matches nothing."


def environment_uri(outcome: StackOutcome[Any]) -> str:
    """The stack's account and Region in CDK's aws://account/region format."""
    return f"aws://{outcome.account or 'unknown-account'}/{outcome.region or 'unknown-region'}"


def _count_by_state(states: Sequence[str]) -> str:
    parts = ", ".join(f"{count} {state}" for state, count in sorted(Counter(states).items()))
    return f"{counted_noun(len(states), 'stack')}: {parts}."


def _print_stack_heading(printer: Printer, outcome: StackOutcome[Any]) -> None:
    printer.line((f"== {outcome.artifact.path}", "bold"), (f"  {environment_uri(outcome)}", "dim"))


def _print_error_and_unchecked(printer: Printer, outcome: StackOutcome[Any], done: str) -> None:
    if outcome.error:
        printer.paragraph(f"Stack {outcome.artifact.stack_name} could not be {done}: {outcome.error}", style="bold red")
    for gap in outcome.not_checked:
        printer.paragraph(f"Not checked: {gap}", style="yellow")
    printer.line()
