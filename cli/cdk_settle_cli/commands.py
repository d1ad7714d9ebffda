"""What each command does between its arguments and its exit status."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import boto3

from cdk_settle_handlers.deployed import drift, repair
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.deployed.stacks import DeployedStack
from cdk_settle_handlers.model.wording import list_first_few

from . import disposal, drift_command, inventory
from .access import Access
from .exits import DIFFERENT, OK, REFUSED
from .inventory import Ownership
from .output import views
from .output.terminal import Terminal
from .output.text import counted
from .plan_command import PlanCommand
from .planning import applying, plan_file
from .toolkit import Toolkit, find_cdk
from .watching.commands import Watching


class Commands:
    def __init__(self, *, profile: str | None, region: str | None, as_json: bool) -> None:
        self._profile, self._region = profile, region
        self._access = Access(profile, region)
        self._terminal = Terminal(as_json=as_json)
        self._page = self._terminal.page

    def list(self, *, orphans: bool, everything: bool) -> int:
        account = self._account()
        items = inventory.take(account, orphans_only=orphans, unmarked_too=everything)
        self._terminal.result({"region": account.region, "resources": _documents(items)})
        if not self._terminal.as_json:
            what = "orphans" if orphans else "resources" if everything else "cdk-settle resources"
            views.inventory(self._page, items, account.region, what)
        return OK

    def status(self, stack: str, *, with_logs: bool) -> int:
        self._watching(stack).status(stack, with_logs=with_logs)
        return OK

    def watch(self, stack: str, *, wait: int) -> int:
        return OK if self._watching(stack).watch(stack, wait=wait) else DIFFERENT

    def drift(self, stack: str | None, *, app: str | None, context: Sequence[str]) -> int:
        """Without a stack, of every stack of the app."""
        if stack is not None:
            return drift_command.of_stack(self._account(), self._terminal, stack)
        with Toolkit(self._profile, self._region).assembly(app, context) as folder:
            return drift_command.of_app(self._access, self._terminal, folder)

    def reconcile(self, stack_name: str, *, yes: bool) -> int:
        account = self._account()
        stack = DeployedStack.require(account, stack_name)
        stack.check_idle()
        report = drift.survey(account, stack)
        views.drift(self._page, report)
        fixed = []
        if count := len({finding.address for finding in report.findings if finding.mendable}):
            losses = [loss for finding in report.findings for loss in finding.losses.values()]
            warning = f" Note that {list_first_few(losses)}." if losses else ""
            self._terminal.confirm(f"Fix {counted(count, 'resource')} in place?{warning}", yes=yes)
            fixed = repair.fix(account, report, self._terminal.progress)
            self._page.line((f"Fixed {counted(count, 'resource')}.", "green"))
        remaining = [finding for finding in report.findings if not finding.mendable]
        if remaining:
            left = ", ".join(dict.fromkeys(finding.address for finding in remaining))
            self._page.prose(f"Cannot be fixed in place: {left}. See above for what to do.", style="yellow")
        self._terminal.result({"stack": stack.name, "mended": _documents(fixed), "remaining": _documents(remaining)})
        return OK

    def plan(
        self,
        stack: str | None,
        *,
        app: str | None,
        context: Sequence[str],
        out: Path | None,
        fail_on: Sequence[str],
        as_markdown: bool,
    ) -> int:
        """Without a stack, of every stack of the app."""
        command = PlanCommand(self._access, self._terminal, stack, out=out, fail_on=fail_on, as_markdown=as_markdown)
        with Toolkit(self._profile, self._region).assembly(app, context, keep=out is not None) as folder:
            return command.run(folder)

    def apply(self, file: Path, *, app: str | None, context: Sequence[str]) -> int:
        saved = plan_file.read(file)
        plan, account = saved.plan, self._account(saved.plan.region)
        find_cdk()  # Before any write.
        if app is None and not saved.assembly_folder.is_dir():
            raise CommandError(f"the plan's assembly is no longer in {saved.assembly_folder}. Give it with --app.")
        toolkit = Toolkit(self._profile, account.region)
        with toolkit.assembly(app or str(saved.assembly_folder), context) as folder:
            artifact = StackArtifact.find(folder, plan.stack_path)
            deploy = partial(toolkit.deploy, folder, artifact.path)
            applied = applying.apply(account, plan, artifact, deploy, self._terminal.progress)
        self._terminal.result({"stack": plan.stack, "applied": not applied.objections, **asdict(applied)})
        if applied.objections:
            self._page.prose(f"{file} was not applied, and nothing was written:", style="bold red")
            for objection in applied.objections:
                self._page.prose(objection, indent=2)
            self._page.prose("Plan again, and review the new plan.")
            return REFUSED
        views.findings(self._page, applied.remaining)
        left = " The drift above remains." if applied.remaining else ""
        self._page.prose(f"Applied {file} to stack {plan.stack}.{left}", style="yellow" if left else "green")
        return OK

    def release(self, arn: str, *, yes: bool) -> int:
        account = self._account(disposal.region_of(arn))
        target = disposal.find(account, arn)
        item, marked = target.item, target.item.ownership is not Ownership.UNMARKED
        if marked:
            details = ["Its markers are removed. It keeps running, and any stack may adopt it."]
            if item.ownership is Ownership.HELD:
                details.append(f"Stack {item.stack} can then neither change nor delete it: remove {item.logical_id}.")
            views.target(self._page, "release", item, details)
            self._terminal.confirm(f"Release {item.name}?", yes=yes)
            disposal.release(account, target)
        self._page.line((f"Released {item.name}." if marked else f"{item.name} has no markers to remove.", "green"))
        self._terminal.result({"released": marked, "resource": asdict(item)})
        return OK

    def delete(self, arn: str, *, force: bool, yes: bool) -> int:
        account = self._account(disposal.region_of(arn))
        deletion = disposal.prepare_deletion(account, disposal.find(account, arn), force=force)
        item = deletion.target.item
        origin = f"It was {item.logical_id} in stack {item.stack}; {item.reason or 'that stack failed to delete it'}."
        views.target(self._page, "delete", item, [origin, *(f"This will also {one}." for one in deletion.also)])
        self._terminal.confirm(f"Delete {item.name} for good?", yes=yes)
        disposal.delete(account, deletion, self._terminal.progress)
        self._page.line((f"Deleted {item.name}.", "green"))
        self._terminal.result({"deleted": True, "resource": asdict(item), "also": [str(one) for one in deletion.also]})
        return OK

    def _watching(self, stack: str) -> Watching:
        of_id = re.match(r"arn:[^:]+:cloudformation:([^:]+):", stack)
        region = self._account(of_id[1] if of_id else None).region
        return Watching(boto3.Session(profile_name=self._profile, region_name=region), self._terminal)

    def _account(self, implied_region: str | None = None) -> Account:
        return self._access.account(implied_region)


def _documents(records: Sequence[Any]) -> list[dict[str, Any]]:
    return [asdict(record) for record in records]
