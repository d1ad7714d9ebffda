"""Runs each subcommand with its parsed arguments, and returns its exit status."""

from __future__ import annotations

import re
from collections.abc import Sequence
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

from . import deletion, drift_command, inventory, release, resource_lookup
from .accounts import AccountProvider
from .cdk_cli import CdkCli, find_cdk
from .exit_statuses import DIFFERENCES_FOUND, OK, REFUSED
from .inventory import Ownership
from .output import drift_view, inventory_view
from .output.json_documents import to_json
from .output.terminal import Terminal
from .output.text import counted_noun
from .plan_command import PlanCommand
from .planning import applying, plan_file
from .watching.commands import StackMonitor


class Commands:
    def __init__(self, *, profile: str | None, region: str | None, as_json: bool) -> None:
        self._profile, self._region = profile, region
        self._accounts = AccountProvider(profile, region)
        self._terminal = Terminal(as_json=as_json)
        self._printer = self._terminal.printer

    def list(self, *, orphans: bool, everything: bool) -> int:
        account = self._account()
        items = inventory.list_resources(account, orphans_only=orphans, include_unmarked=everything)
        self._terminal.print_json({"region": account.region, "resources": _all_to_json(items)})
        if not self._terminal.as_json:
            what = "orphans" if orphans else "resources" if everything else "cdk-settle resources"
            inventory_view.print_inventory(self._printer, items, account.region, what)
        return OK

    def status(self, stack: str, *, with_logs: bool) -> int:
        self._monitor_for(stack).status(stack, with_logs=with_logs)
        return OK

    def watch(self, stack: str, *, wait: int) -> int:
        return OK if self._monitor_for(stack).watch(stack, wait=wait) else DIFFERENCES_FOUND

    def drift(self, stack: str | None, *, app: str | None, context: Sequence[str]) -> int:
        """Without a stack, of every stack of the app."""
        if stack is not None:
            return drift_command.check_stack(self._account(), self._terminal, stack)
        with CdkCli(self._profile, self._region).assembly(app, context) as folder:
            return drift_command.check_all_stacks(self._accounts, self._terminal, folder)

    def reconcile(self, stack_name: str, *, yes: bool) -> int:
        account = self._account()
        stack = DeployedStack.require(account, stack_name)
        stack.check_idle()
        report = drift.detect_stack_drift(account, stack)
        drift_view.print_drift(self._printer, report)
        fixed = []
        if count := len({finding.address for finding in report.findings if finding.is_fixable}):
            losses = [loss for finding in report.findings for loss in finding.losses.values()]
            warning = f" Note that {list_first_few(losses)}." if losses else ""
            self._terminal.confirm(f"Fix {counted_noun(count, 'resource')} in place?{warning}", yes=yes)
            fixed = repair.fix_drift(account, report, self._terminal.progress)
            self._printer.line((f"Fixed {counted_noun(count, 'resource')}.", "green"))
        remaining = [finding for finding in report.findings if not finding.is_fixable]
        if remaining:
            left = ", ".join(dict.fromkeys(finding.address for finding in remaining))
            self._printer.paragraph(f"Cannot be fixed in place: {left}. See above for what to do.", style="yellow")
        self._terminal.print_json(
            {"stack": stack.name, "mended": _all_to_json(fixed), "remaining": _all_to_json(remaining)}
        )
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
        command = PlanCommand(self._accounts, self._terminal, stack, out=out, fail_on=fail_on, as_markdown=as_markdown)
        with CdkCli(self._profile, self._region).assembly(app, context, keep=out is not None) as folder:
            return command.run(folder)

    def apply(self, file: Path, *, app: str | None, context: Sequence[str]) -> int:
        saved = plan_file.read(file)
        plan, account = saved.plan, self._account(saved.plan.region)
        find_cdk()  # Fail before any write if `cdk` is missing.
        if app is None and not saved.assembly_folder.is_dir():
            raise CommandError(f"the plan's assembly is no longer in {saved.assembly_folder}. Give it with --app.")
        toolkit = CdkCli(self._profile, account.region)
        with toolkit.assembly(app or str(saved.assembly_folder), context) as folder:
            artifact = StackArtifact.find(folder, plan.stack_path)
            deploy = partial(toolkit.deploy, folder, artifact.path)
            applied = applying.apply(account, plan, artifact, deploy, self._terminal.progress)
        self._terminal.print_json({"stack": plan.stack, "applied": not applied.refusal_reasons, **to_json(applied)})
        if applied.refusal_reasons:
            self._printer.paragraph(f"{file} was not applied, and nothing was written:", style="bold red")
            for reason in applied.refusal_reasons:
                self._printer.paragraph(reason, indent=2)
            self._printer.paragraph("Plan again, and review the new plan.")
            return REFUSED
        drift_view.print_findings(self._printer, applied.remaining)
        left = " The drift above remains." if applied.remaining else ""
        self._printer.paragraph(f"Applied {file} to stack {plan.stack}.{left}", style="yellow" if left else "green")
        return OK

    def release(self, arn: str, *, yes: bool) -> int:
        account = self._account(resource_lookup.region_in_arn(arn))
        target = resource_lookup.find(account, arn)
        item, marked = target.item, target.item.ownership is not Ownership.UNMARKED
        if marked:
            details = ["Its markers are removed. It keeps running, and any stack may adopt it."]
            if item.ownership is Ownership.IN_STACK:
                details.append(f"Stack {item.stack} can then neither change nor delete it: remove {item.logical_id}.")
            inventory_view.print_resource_to_change(self._printer, "release", item, details)
            self._terminal.confirm(f"Release {item.name}?", yes=yes)
            release.remove_marker_tags(account, target)
        self._printer.line((f"Released {item.name}." if marked else f"{item.name} has no markers to remove.", "green"))
        self._terminal.print_json({"released": marked, "resource": to_json(item)})
        return OK

    def delete(self, arn: str, *, force: bool, yes: bool) -> int:
        account = self._account(resource_lookup.region_in_arn(arn))
        prepared = deletion.prepare_deletion(account, resource_lookup.find(account, arn), force=force)
        item = prepared.target.item
        origin = f"It was {item.logical_id} in stack {item.stack}; {item.reason or 'that stack failed to delete it'}."
        inventory_view.print_resource_to_change(
            self._printer, "delete", item, [origin, *(f"This will also {one}." for one in prepared.side_effects)]
        )
        self._terminal.confirm(f"Delete {item.name} for good?", yes=yes)
        deletion.delete(account, prepared, self._terminal.progress)
        self._printer.line((f"Deleted {item.name}.", "green"))
        self._terminal.print_json(
            {"deleted": True, "resource": to_json(item), "also": [str(one) for one in prepared.side_effects]}
        )
        return OK

    def _monitor_for(self, stack: str) -> StackMonitor:
        of_id = re.match(r"arn:[^:]+:cloudformation:([^:]+):", stack)
        region = self._account(of_id[1] if of_id else None).region
        return StackMonitor(boto3.Session(profile_name=self._profile, region_name=region), self._terminal)

    def _account(self, implied_region: str | None = None) -> Account:
        return self._accounts.account(implied_region)


def _all_to_json(records: Sequence[Any]) -> list[dict[str, Any]]:
    return [to_json(record) for record in records]
