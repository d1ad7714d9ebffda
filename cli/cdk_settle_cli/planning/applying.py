"""Applies a saved plan, if planning again gives the same one."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from cdk_settle_handlers.engine.schema import abbreviate

from .. import drift
from ..account import Account
from ..drift import Finding
from ..driver import Progress, silently
from ..mending import mend
from ..stacks import DeployedStack
from . import digests
from .assembly import StackArtifact
from .model import Plan
from .planner import make_plan


@dataclass(frozen=True)
class Applied:
    objections: list[str] = field(default_factory=list)
    """Why nothing was written."""
    mended: list[Finding] = field(default_factory=list)
    remaining: list[Finding] = field(default_factory=list)


def apply(
    account: Account, approved: Plan, artifact: StackArtifact, deploy: Callable[[], None], progress: Progress = silently
) -> Applied:
    if objections := _objections(account, approved, artifact):
        return Applied(objections)
    drifted: defaultdict[str, list[str]] = defaultdict(list)
    for entry in approved.changes:
        drifted[entry.address] += entry.drifted
    mended = []
    if any(drifted.values()):
        # The handler would refuse a resource that has lost a marker.
        mended += mend(account, drift.detect(account, approved.stack), progress, approved=drifted, markers_only=True)
    deploy()
    # `cdk` deletes a stack that has no resources left.
    stack = DeployedStack.find(account, approved.stack)
    if stack is None:
        return Applied(mended=mended)
    report = drift.survey(account, stack)
    mended += mend(account, report, progress, approved=drifted)
    return Applied(mended=mended, remaining=[finding for finding in report.findings if finding not in mended])


def _objections(account: Account, approved: Plan, artifact: StackArtifact) -> list[str]:
    if approved.refusals:
        return [f"{entry.address}: the plan itself refuses it: {entry.reason}" for entry in approved.refusals]
    # Planning elsewhere, or in the middle of a deploy, would only bury the one difference that matters.
    here = {"account": account.id, "Region": account.region}
    if elsewhere := list(_compare("the command", {"account": approved.account, "Region": approved.region}, here)):
        return elsewhere
    stack = DeployedStack.find(account, approved.stack)
    if stack and stack.is_busy:
        return [f"stack {stack.name}: it is {stack.status}"]
    return differences(approved, make_plan(account, artifact))


def differences(approved: Plan, current: Plan) -> list[str]:
    found = [
        *_compare(f"stack {approved.stack}", {"id": approved.stack_id}, {"id": current.stack_id}),
        *_compare("the assembly", approved.assembly, current.assembly),
    ]
    # A subject that only one side has follows from a difference in the assembly or the stack.
    for subject in (one for one in approved.observed if one in current.observed):
        found += _compare_facts(subject, approved.observed[subject], current.observed[subject])
    named = {line.partition(": ")[0] for line in found}
    before, after = _intentions(approved), _intentions(current)
    for address in (one for one in {**before, **after} if one not in named):
        found += _compare(address, before.get(address, {}), after.get(address, {}))
    return found


def _compare_facts(subject: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    if (before.get("id"), before["state"]) != (after.get("id"), after["state"]):
        before, after = ({key: side.get(key) for key in ("id", "state")} for side in (before, after))
    moved = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    for key in moved:
        if key.startswith("drift of "):
            was, now = (_drift_value(side.get(key)) for side in (before, after))
            yield f"{subject}: {key.removeprefix('drift of ')} was {was}, and is now {now}"
        elif f"drift of {key}" not in moved:
            yield from _compare(subject, {key: before.get(key)}, {key: after.get(key)})


def _drift_value(fact: Any) -> str:
    if fact is None:
        return "as deployed"
    return _show(fact["live"]) if isinstance(fact, Mapping) else "different (values are not shown)"


def _intentions(plan: Plan) -> dict[str, dict[str, Any]]:
    """What the plan does, without its wording, which another release may change."""
    intentions: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for entry in plan.changes:
        facts = intentions[entry.address]
        facts["the action"] = ", ".join(filter(None, (facts.get("the action"), entry.action)))
        facts |= {f"the change of {one.path}": [one.live, one.declared] for one in entry.differences if not one.hidden}
        facts |= {f"{one.path}": "to change" for one in entry.differences if one.hidden}
    return intentions


def _compare(subject: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    for key in {**before, **after}:
        was, now = before.get(key), after.get(key)
        if was == now:
            continue
        if str(was or now).startswith(digests.PREFIX):
            yield f"{subject}: {key} {'was added' if was is None else 'was removed' if now is None else 'changed'}"
        else:
            yield f"{subject}: {key} was {_show(was)}, and is now {_show(now)}"


def _show(value: Any) -> str:
    return "unset" if value is None else abbreviate(json.dumps(value, ensure_ascii=False), 300)
