"""The facts that a plan rests on. They hold no times, so a world that moves and moves back gives the same facts."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from cdk_settle_handlers.deployed.drift import Examined
from cdk_settle_handlers.deployed.stacks import DeployedStack
from cdk_settle_handlers.deployed.values import field_of
from cdk_settle_handlers.model.fields import wire_name
from cdk_settle_handlers.model.unknown import is_known
from cdk_settle_handlers.runtime.live import Live, Phase
from cdk_settle_handlers.runtime.removal_rules import obstacles_of

from .digests import digest
from .model import Action, Entry

Facts = dict[str, Any]
_AT_REST = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "IMPORT_COMPLETE")
_MAY_DELETE = (Action.DELETE, Action.REPLACE, Action.MAY_REPLACE, Action.REFUSE)


def of_stacks(name: str, found: DeployedStack | None, deployed: DeployedStack | None) -> dict[str, Facts]:
    if deployed is None:
        return {f"stack {name}": {"state": found.status if found else "not deployed"}}
    return {f"stack {name}/{stack.prefix}".rstrip("/"): _of_stack(stack) for stack in deployed.family()}


def _of_stack(stack: DeployedStack) -> Facts:
    return {
        "state": "at rest" if stack.status in _AT_REST else stack.status,
        "template": digest(stack.template),
        "parameters": digest(stack.parameters),
        "tags": digest(stack.tags),
        "physical ids": digest({name: resource.physical_id for name, resource in stack.resources.items()}),
    }


def of_surroundings(read: Mapping[str, Any]) -> dict[str, Facts]:
    """A native resource's entry holds no values, so it would not show that one of these has moved."""
    return {subject: {"state": "read", "value": digest(value)} for subject, value in read.items() if is_known(value)}


def of_resource(
    examined: Examined | None, seen: Live | None, entries: Iterable[Entry], secret: Collection[str]
) -> Facts:
    """The deployed declaration and the drift from it together tell every setting that we manage."""
    live = seen if seen and not (examined and examined.live and examined.live.id == seen.id) else None
    live = live or (examined.live if examined else None)
    facts: Facts = {"state": "absent"}
    if live and live.exists:
        # An EMR cluster goes between RUNNING and WAITING with every step that it is given.
        facts = {"id": live.id, "state": "steady" if live.phase is Phase.STEADY else live.state}
        tags = {} if wire_name("tags") in secret else live.tags
        facts |= {f"tags.{key}": digest(value) for key, value in tags.items() if not key.startswith("aws:")}
    if examined and examined.live and any(entry.action in _MAY_DELETE for entry in entries):
        for obstacle in obstacles_of(examined.manager, examined.live):
            facts |= obstacle.facts()
    for finding in examined.findings if examined else []:
        if finding.claimants:
            facts["claimants"] = finding.claimants
        for one in finding.differences:
            hidden = one.hidden or wire_name(field_of(one.path)) in secret
            facts[f"drift of {one.path}"] = "hidden" if hidden else {"live": one.live}
    return facts
