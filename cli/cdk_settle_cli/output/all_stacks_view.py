"""Prints the plans or the drift of several stacks, and whether --fail-on fails the check."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from cdk_settle_handlers.deployed.findings import DriftReport

from ..all_stacks import StackCommandResult
from ..planning.fail_on import FailOnOption
from ..planning.model import DeployPlan
from . import drift_view, plan_view
from .terminal import ConsolePrinter
from .text import format_count_with_noun


def print_plan(printer: ConsolePrinter, outcome: StackCommandResult[DeployPlan]) -> None:
    _print_stack_heading(printer, outcome)
    if outcome.result:
        plan_view.print_plan(printer, outcome.result)
    _print_error_and_not_checked_warnings(printer, outcome, "planned")


def print_drift(printer: ConsolePrinter, outcome: StackCommandResult[DriftReport]) -> None:
    _print_stack_heading(printer, outcome)
    if outcome.result:
        drift_view.print_drift(printer, outcome.result)
    elif not outcome.error:
        printer.print_paragraph(f"Stack {outcome.stack_artifact.stack_name} is not deployed.", style="yellow")
    _print_error_and_not_checked_warnings(printer, outcome, "checked")


def print_plan_summary(
    printer: ConsolePrinter, outcomes: Sequence[StackCommandResult[DeployPlan]], fail_on: FailOnOption | None
) -> None:
    printer.print_paragraph(format_plan_totals(outcomes), style="bold")
    if fail_on is None:
        return
    failing = [(one, entry) for one in outcomes if one.result for entry in fail_on.failing_plan_entries(one.result)]
    fails = failing or any(one.error for one in outcomes)
    printer.print_paragraph(
        format_pass_or_fail_message(outcomes, fail_on, str(fail_on)), style="bold red" if fails else "green"
    )
    for outcome, entry in failing:
        printer.print_line(
            f"{plan_view.plan_action_label(entry.action)} {entry.address} in {outcome.stack_artifact.path}", indent=2
        )


def print_drift_summary(printer: ConsolePrinter, outcomes: Sequence[StackCommandResult[DriftReport]]) -> None:
    def state(outcome: StackCommandResult[DriftReport]) -> str:
        if outcome.result:
            return "with drift" if outcome.result.findings else "without drift"
        return "not checked" if outcome.error else "not deployed"

    printer.print_paragraph(_format_stack_counts_by_state([state(one) for one in outcomes]), style="bold")


def format_plan_totals(outcomes: Sequence[StackCommandResult[DeployPlan]]) -> str:
    def state(plan: DeployPlan | None) -> str:
        if plan is None:
            return "not planned"
        return "refused" if plan.changes_that_block_deploy else "with changes" if plan.has_changes else "unchanged"

    return _format_stack_counts_by_state([state(one.result) for one in outcomes])


def format_pass_or_fail_message(
    outcomes: Sequence[StackCommandResult[DeployPlan]], fail_on: FailOnOption, option: str
) -> str:
    """Say whether the --fail-on check passes, and why. `option` is that option as the output shows it."""
    reasons = []
    if failing := sum(len(fail_on.failing_plan_entries(one.result)) for one in outcomes if one.result):
        reasons.append(f"{option} matches {format_count_with_noun(failing, 'change')}")
    if failed := sum(bool(one.error) for one in outcomes):
        reasons.append(f"{format_count_with_noun(failed, 'stack')} could not be planned")
    return f"The check fails: {', and '.join(reasons)}." if reasons else f"The check passes: {option} matches nothing."


def cdk_environment_uri(outcome: StackCommandResult[Any]) -> str:
    """The stack's account and Region in CDK's aws://account/region format."""
    return f"aws://{outcome.account or 'unknown-account'}/{outcome.region or 'unknown-region'}"


def _format_stack_counts_by_state(states: Sequence[str]) -> str:
    parts = ", ".join(f"{count} {state}" for state, count in sorted(Counter(states).items()))
    return f"{format_count_with_noun(len(states), 'stack')}: {parts}."


def _print_stack_heading(printer: ConsolePrinter, outcome: StackCommandResult[Any]) -> None:
    printer.print_line((f"== {outcome.stack_artifact.path}", "bold"), (f"  {cdk_environment_uri(outcome)}", "dim"))


def _print_error_and_not_checked_warnings(printer: ConsolePrinter, outcome: StackCommandResult[Any], done: str) -> None:
    if outcome.error:
        printer.print_paragraph(
            f"Stack {outcome.stack_artifact.stack_name} could not be {done}: {outcome.error}", style="bold red"
        )
    for gap in outcome.not_checked_warnings:
        printer.print_paragraph(f"Not checked: {gap}", style="yellow")
    printer.print_line()
