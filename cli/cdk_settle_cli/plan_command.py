"""`cdk-settle plan`: the plan of one stack, or a check of one or all for a pull request."""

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

from .access import Access
from .exits import DIFFERENT, FORBIDDEN, OK
from .output import app_views, comment, views
from .output.terminal import Terminal
from .planning import plan_file
from .planning.gate import Gate
from .planning.model import Plan
from .planning.planner import make_plan
from .planning.review import Review
from .planning.schemas import Schemas
from .planning.upstream import Upstream
from .whole_app import Visit, require_all, visit_each


class PlanCommand:
    def __init__(
        self,
        access: Access,
        terminal: Terminal,
        stack: str | None,
        *,
        out: Path | None,
        fail_on: Sequence[str],
        as_markdown: bool,
    ) -> None:
        """Without a stack, of every stack. Bad options fail here, before the app is synthesized."""
        if as_markdown and terminal.as_json:
            raise CommandError("--json and --format markdown both need standard output. Give one of them.")
        if out and stack is None:
            raise CommandError("a saved plan is for one stack. Name the stack instead of --all, or leave out --out.")
        if out:
            plan_file.check_writable(out)
        self._access, self._terminal, self._stack, self._out = access, terminal, stack, out
        self._gate = Gate.parse(fail_on) if fail_on else None
        self._as_markdown = as_markdown
        self._as_text = not (as_markdown or terminal.as_json)
        self._upstream = Upstream()
        self._unplanned: set[str] = set()

    def run(self, folder: Path) -> int:
        if self._stack is None:
            return self._check(self._review_each(folder))
        artifact = StackArtifact.find(folder, self._stack)
        account = self._access.account(artifact.region)
        if not (self._gate or self._as_markdown):
            return self._show(self._plan_and_save(account, artifact, folder))
        if self._out:
            # `apply` compares the file with a plain plan, so that is what is saved.
            self._plan_and_save(account, artifact, folder)
        visit = Visit[Plan](artifact, account.id, account.region)
        visit.result = self._review(account, visit)
        return self._check([visit])

    def _plan_and_save(self, account: Account, artifact: StackArtifact, folder: Path) -> Plan:
        plan = _plan_if_idle(account, artifact)
        if self._out:
            plan_file.write(self._out, plan_file.SavedPlan(plan, folder))
        return plan

    def _show(self, plan: Plan) -> int:
        self._terminal.result(_document(plan))
        if self._as_text:
            views.plan(self._terminal.page, plan)
            self._tell_where_saved()
        return DIFFERENT if plan.has_changes else OK

    def _review_each(self, folder: Path) -> Iterator[Visit[Plan]]:
        for visit in visit_each(self._access, folder, self._review, self._terminal.progress):
            if visit.error:
                self._unplanned.add(visit.artifact.path)
            yield visit

    def _review(self, account: Account, visit: Visit[Plan]) -> Plan:
        review = Review(Schemas(account), self._upstream, visit.unread)
        plan = _plan_if_idle(account, visit.artifact, review)
        unplanned = (one.path for one in visit.artifact.dependencies if one.path in self._unplanned)
        visit.other_gaps += [f"what changes in {path} would do here, as it was not planned." for path in unplanned]
        visit.other_gaps += review.gaps
        return plan

    def _check(self, arriving: Iterable[Visit[Plan]]) -> int:
        visits, gate, page = [], self._gate, self._terminal.page
        for visit in arriving:
            visits.append(visit)
            if self._as_text:
                app_views.plan(page, visit)
        if self._as_text:
            self._tell_where_saved()
            app_views.plan_summary(page, visits, gate)
        elif self._as_markdown:
            # GitHub reads UTF-8, whatever the locale of the job.
            sys.stdout.buffer.write(comment.of_plans(visits, gate).encode())
            sys.stdout.flush()
        else:
            stacks = [self._checked_document(one) for one in visits]
            whole = {"complete": not self._unplanned, "stacks": stacks}
            self._terminal.result(whole if self._stack is None else stacks[0])
        # An error outranks a verdict, which a workflow may let someone overrule.
        require_all(visits, "planned")
        plans = [one.result for one in visits if one.result]
        if gate:
            return FORBIDDEN if any(gate.stopped(plan) for plan in plans) else OK
        return DIFFERENT if any(plan.has_changes for plan in plans) else OK

    def _checked_document(self, visit: Visit[Plan]) -> dict[str, Any]:
        if visit.result is None:
            return visit.document()
        stopped = self._gate.stopped(visit.result) if self._gate else []
        return visit.document() | _document(visit.result) | {"failing": [asdict(entry) for entry in stopped]}

    def _tell_where_saved(self) -> None:
        if self._out:
            self._terminal.page.line(f"Saved as {self._out}.")


def _plan_if_idle(account: Account, artifact: StackArtifact, review: Review | None = None) -> Plan:
    if deployed := DeployedStack.find(account, artifact.stack_name):
        deployed.check_idle()
    return make_plan(account, artifact, review)


def _document(plan: Plan) -> dict[str, Any]:
    shown = {key: value for key, value in asdict(plan).items() if key not in ("assembly", "observed")}
    return {**shown, "refused": bool(plan.refusals)}
