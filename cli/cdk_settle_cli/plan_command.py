"""Runs `cdk-settle plan`, for one stack or for all stacks of an app."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.deployed.stacks import DeployedStack

from .accounts import AccountProvider
from .all_stacks import StackOutcome, raise_if_any_failed, run_for_each_stack
from .exit_statuses import DIFFERENCES_FOUND, FAIL_ON_MATCHED, OK
from .output import all_stacks_view, plan_view, pull_request_comment
from .output.terminal import Terminal
from .planning import plan_file
from .planning.check_context import CheckContext
from .planning.fail_on import FailOn
from .planning.model import Plan
from .planning.planned_stacks import PlannedStacks
from .planning.planner import make_plan
from .planning.schemas import ResourceSchemas


class PlanCommand:
    def __init__(
        self,
        accounts: AccountProvider,
        terminal: Terminal,
        stack: str | None,
        *,
        out: Path | None,
        fail_on: Sequence[str],
        as_markdown: bool,
    ) -> None:
        """With `stack` None, all stacks are planned. Bad options fail here, before the app is synthesized."""
        if as_markdown and terminal.as_json:
            raise CommandError("--json and --format markdown both need standard output. Give one of them.")
        if out and stack is None:
            raise CommandError("a saved plan is for one stack. Name the stack instead of --all, or leave out --out.")
        if out:
            plan_file.check_writable(out)
        self._accounts, self._terminal, self._stack, self._out = accounts, terminal, stack, out
        self._fail_on = FailOn.parse(fail_on) if fail_on else None
        self._as_markdown = as_markdown
        self._as_text = not (as_markdown or terminal.as_json)
        self._planned_stacks = PlannedStacks()
        self._failed_stack_paths: set[str] = set()

    def run(self, folder: Path) -> int:
        if self._stack is None:
            return self._report_check(self._plan_all_for_check(folder))
        artifact = StackArtifact.find(folder, self._stack)
        account = self._accounts.account(artifact.region)
        if not (self._fail_on or self._as_markdown):
            return self._print_plan(self._plan_and_save(account, artifact, folder))
        if self._out:
            # `apply` compares the file with a plan made without a CheckContext, so save such a plan.
            self._plan_and_save(account, artifact, folder)
        outcome = StackOutcome[Plan](artifact, account.id, account.region)
        outcome.result = self._plan_for_check(account, outcome)
        return self._report_check([outcome])

    def _plan_and_save(self, account: Account, artifact: StackArtifact, folder: Path) -> Plan:
        plan = _plan_if_idle(account, artifact)
        if self._out:
            plan_file.write(self._out, plan_file.SavedPlan(plan, folder))
        return plan

    def _print_plan(self, plan: Plan) -> int:
        self._terminal.print_json(_plan_as_json(plan))
        if self._as_text:
            plan_view.print_plan(self._terminal.printer, plan)
            self._print_saved_path()
        return DIFFERENCES_FOUND if plan.has_changes else OK

    def _plan_all_for_check(self, folder: Path) -> Iterator[StackOutcome[Plan]]:
        for outcome in run_for_each_stack(self._accounts, folder, self._plan_for_check, self._terminal.progress):
            if outcome.error:
                self._failed_stack_paths.add(outcome.artifact.path)
            yield outcome

    def _plan_for_check(self, account: Account, outcome: StackOutcome[Plan]) -> Plan:
        check = CheckContext(ResourceSchemas(account), self._planned_stacks, outcome.unreadable)
        plan = _plan_if_idle(account, outcome.artifact, check)
        unplanned = (one.path for one in outcome.artifact.dependencies if one.path in self._failed_stack_paths)
        outcome.other_not_checked += [
            f"what changes in {path} would do here, as it was not planned." for path in unplanned
        ]
        outcome.other_not_checked += check.not_checked
        return plan

    def _report_check(self, as_planned: Iterable[StackOutcome[Plan]]) -> int:
        outcomes, fail_on_check, printer = [], self._fail_on, self._terminal.printer
        for outcome in as_planned:
            outcomes.append(outcome)
            if self._as_text:
                all_stacks_view.print_plan(printer, outcome)
        if self._as_text:
            self._print_saved_path()
            all_stacks_view.print_plan_summary(printer, outcomes, fail_on_check)
        elif self._as_markdown:
            # GitHub reads UTF-8, whatever the locale of the job.
            sys.stdout.buffer.write(pull_request_comment.format_comment(outcomes, fail_on_check).encode())
            sys.stdout.flush()
        else:
            stacks = [self._outcome_as_json(one) for one in outcomes]
            whole = {"complete": not self._failed_stack_paths, "stacks": stacks}
            self._terminal.print_json(whole if self._stack is None else stacks[0])
        # An error takes precedence over the --fail-on status, which a workflow may let a reviewer override.
        raise_if_any_failed(outcomes, "planned")
        plans = [one.result for one in outcomes if one.result]
        if fail_on_check:
            return FAIL_ON_MATCHED if any(fail_on_check.failing_entries(plan) for plan in plans) else OK
        return DIFFERENCES_FOUND if any(plan.has_changes for plan in plans) else OK

    def _outcome_as_json(self, outcome: StackOutcome[Plan]) -> dict[str, Any]:
        if outcome.result is None:
            return outcome.as_json()
        failing = self._fail_on.failing_entries(outcome.result) if self._fail_on else []
        return outcome.as_json() | _plan_as_json(outcome.result) | {"failing": [asdict(entry) for entry in failing]}

    def _print_saved_path(self) -> None:
        if self._out:
            self._terminal.printer.line(f"Saved as {self._out}.")


def _plan_if_idle(account: Account, artifact: StackArtifact, check: CheckContext | None = None) -> Plan:
    if deployed := DeployedStack.find(account, artifact.stack_name):
        deployed.check_idle()
    return make_plan(account, artifact, check)


def _plan_as_json(plan: Plan) -> dict[str, Any]:
    shown = {key: value for key, value in asdict(plan).items() if key not in ("assembly", "observed")}
    return {**shown, "refused": bool(plan.refusals)}
