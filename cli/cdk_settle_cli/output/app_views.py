"""How the plans and the drift of several stacks read in a terminal, and the verdict of a check."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from cdk_settle_handlers.deployed.drift import Report

from ..planning.gate import Gate
from ..planning.model import Plan
from ..whole_app import Visit
from . import views
from .terminal import Page
from .text import counted


def plan(page: Page, visit: Visit[Plan]) -> None:
    _heading(page, visit)
    if visit.result:
        views.plan(page, visit.result)
    _shortfall(page, visit, "planned")


def drift(page: Page, visit: Visit[Report]) -> None:
    _heading(page, visit)
    if visit.result:
        views.drift(page, visit.result)
    elif not visit.error:
        page.prose(f"Stack {visit.artifact.stack_name} is not deployed.", style="yellow")
    _shortfall(page, visit, "checked")


def plan_summary(page: Page, visits: Sequence[Visit[Plan]], gate: Gate | None) -> None:
    page.prose(plan_totals(visits), style="bold")
    if gate is None:
        return
    stopped = [(one, entry) for one in visits if one.result for entry in gate.stopped(one.result)]
    fails = stopped or any(one.error for one in visits)
    page.prose(verdict(visits, gate, str(gate)), style="bold red" if fails else "green")
    for visit, entry in stopped:
        page.line(f"{views.verb(entry.action)} {entry.address} in {visit.artifact.path}", indent=2)


def drift_summary(page: Page, visits: Sequence[Visit[Report]]) -> None:
    def state(visit: Visit[Report]) -> str:
        if visit.result:
            return "with drift" if visit.result.findings else "without drift"
        return "not checked" if visit.error else "not deployed"

    page.prose(_totals([state(one) for one in visits]), style="bold")


def plan_totals(visits: Sequence[Visit[Plan]]) -> str:
    def state(plan: Plan | None) -> str:
        if plan is None:
            return "not planned"
        return "refused" if plan.refusals else "with changes" if plan.has_changes else "unchanged"

    return _totals([state(one.result) for one in visits])


def verdict(visits: Sequence[Visit[Plan]], gate: Gate, option: str) -> str:
    """`option` is the gate as the output spells it."""
    reasons = []
    if stopped := sum(len(gate.stopped(one.result)) for one in visits if one.result):
        reasons.append(f"{option} matches {counted(stopped, 'change')}")
    if failed := sum(bool(one.error) for one in visits):
        reasons.append(f"{counted(failed, 'stack')} could not be planned")
    return f"The check fails: {', and '.join(reasons)}." if reasons else f"The check passes: {option} matches nothing."


def place(visit: Visit[Any]) -> str:
    """As CDK writes an environment."""
    return f"aws://{visit.account or 'unknown-account'}/{visit.region or 'unknown-region'}"


def _totals(states: Sequence[str]) -> str:
    parts = ", ".join(f"{count} {state}" for state, count in sorted(Counter(states).items()))
    return f"{counted(len(states), 'stack')}: {parts}."


def _heading(page: Page, visit: Visit[Any]) -> None:
    page.line((f"== {visit.artifact.path}", "bold"), (f"  {place(visit)}", "dim"))


def _shortfall(page: Page, visit: Visit[Any], done: str) -> None:
    if visit.error:
        page.prose(f"Stack {visit.artifact.stack_name} could not be {done}: {visit.error}", style="bold red")
    for gap in visit.gaps:
        page.prose(f"Not checked: {gap}", style="yellow")
    page.line()
