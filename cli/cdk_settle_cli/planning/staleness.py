"""Describes what has changed between a saved plan and a plan made now."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from cdk_settle_handlers.deployed.values import format_value_for_message

from . import digests
from .model import DeployPlan

_format_truncated_value = partial(format_value_for_message, max_length=300)


def describe_changes_since_saved_plan(approved: DeployPlan, current: DeployPlan) -> list[str]:
    if approved.stack_id != current.stack_id:
        # The stack was replaced, so its resources are not compared.
        return list(
            describe_changed_values(f"stack {approved.stack}", {"id": approved.stack_id}, {"id": current.stack_id})
        )
    found = list(describe_changed_values("the assembly", approved.assembly, current.assembly))
    # A stack or resource that only one plan has is skipped, since another reported difference explains it.
    for subject in (one for one in approved.observed if one in current.observed):
        found += _describe_state_changes(subject, approved.observed[subject], current.observed[subject])
    named = {line.partition(": ")[0] for line in found}
    before, after = _planned_actions_by_resource(approved), _planned_actions_by_resource(current)
    for address in (one for one in {**before, **after} if one not in named):
        found += describe_changed_values(address, before.get(address, {}), after.get(address, {}))
    return found


def _describe_state_changes(subject: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    if (before.get("id"), before["state"]) != (after.get("id"), after["state"]):
        before, after = ({key: side.get(key) for key in ("id", "state")} for side in (before, after))
    changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    for key in changed:
        if key.startswith("drift of "):
            was, now = (_format_drifted_value(side.get(key)) for side in (before, after))
            yield f"{subject}: {key.removeprefix('drift of ')} was {was}, and is now {now}"
        elif f"drift of {key}" not in changed:
            yield from describe_changed_values(subject, {key: before.get(key)}, {key: after.get(key)})


def _format_drifted_value(fact: Any) -> str:
    if fact is None:
        return "as deployed"
    return _format_truncated_value(fact["live"]) if isinstance(fact, Mapping) else "different (values are not shown)"


def _planned_actions_by_resource(plan: DeployPlan) -> dict[str, dict[str, Any]]:
    """The plan's actions and values by address. Messages are left out, since a release may reword them."""
    actions: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for entry in plan.changes_of_this_deploy:
        facts = actions[entry.address]
        facts["the action"] = ", ".join(filter(None, (facts.get("the action"), entry.action)))
        facts |= {f"the change of {one.path}": [one.live, one.declared] for one in entry.differences if not one.hidden}
        facts |= {f"{one.path}": "to change" for one in entry.differences if one.hidden}
    return actions


def describe_changed_values(subject: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    for key in {**before, **after}:
        was, now = before.get(key), after.get(key)
        if was == now:
            continue
        if str(was or now).startswith(digests.SHA256_DIGEST_PREFIX):
            yield f"{subject}: {key} {'was added' if was is None else 'was removed' if now is None else 'changed'}"
        else:
            yield f"{subject}: {key} was {_format_truncated_value(was)}, and is now {_format_truncated_value(now)}"
