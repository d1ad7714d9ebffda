"""Names what has moved between an approved plan and a new one."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from cdk_settle_handlers.model.wording import abbreviate

from . import digests
from .model import Plan


def differences(approved: Plan, current: Plan) -> list[str]:
    if approved.stack_id != current.stack_id:
        # Everything in it would be listed too.
        return list(compare(f"stack {approved.stack}", {"id": approved.stack_id}, {"id": current.stack_id}))
    found = list(compare("the assembly", approved.assembly, current.assembly))
    # A subject that only one side has follows from a difference in the assembly or the stack.
    for subject in (one for one in approved.observed if one in current.observed):
        found += _compare_facts(subject, approved.observed[subject], current.observed[subject])
    named = {line.partition(": ")[0] for line in found}
    before, after = _intentions(approved), _intentions(current)
    for address in (one for one in {**before, **after} if one not in named):
        found += compare(address, before.get(address, {}), after.get(address, {}))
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
            yield from compare(subject, {key: before.get(key)}, {key: after.get(key)})


def _drift_value(fact: Any) -> str:
    if fact is None:
        return "as deployed"
    return _show(fact["live"]) if isinstance(fact, Mapping) else "different (values are not shown)"


def _intentions(plan: Plan) -> dict[str, dict[str, Any]]:
    """What the plan does, without its wording, which another release may change."""
    intentions: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for entry in plan.own_changes:
        facts = intentions[entry.address]
        facts["the action"] = ", ".join(filter(None, (facts.get("the action"), entry.action)))
        facts |= {f"the change of {one.path}": [one.live, one.declared] for one in entry.differences if not one.hidden}
        facts |= {f"{one.path}": "to change" for one in entry.differences if one.hidden}
    return intentions


def compare(subject: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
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
