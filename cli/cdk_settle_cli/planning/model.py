"""A plan, as it is shown and as it is saved."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from cdk_settle_handlers.deployed.difference import Difference


class Action(StrEnum):
    CREATE = "create"
    ADOPT = "adopt"
    UPDATE = "update"
    MAY_UPDATE = "may-update"
    REPLACE = "replace"
    MAY_REPLACE = "may-replace"
    DELETE = "delete"
    MAY_DELETE = "may-delete"
    RETAIN = "retain"
    RELEASE = "release"
    FORGET = "forget"
    """It leaves the stack, and is already gone or no longer ours."""
    FIX = "mend"
    DRIFT = "drift"
    """Drift that applying the plan leaves as it is."""
    RETIRING = "retiring"
    """An earlier deploy replaced it. It is no change of this one."""
    REFUSE = "refuse"


@dataclass(frozen=True)
class Entry:
    address: str
    type: str
    action: Action
    id: str | None = None
    differences: list[Difference] = field(default_factory=list)
    forcing: list[str] = field(default_factory=list)
    """The properties that force a replacement, or may."""
    drifted: list[str] = field(default_factory=list)
    """The paths at which the live resource differs from the deployed declaration."""
    reason: str | None = None
    command: str | None = None


@dataclass(frozen=True)
class Plan:
    account: str
    region: str
    stack: str
    stack_path: str
    """What `cdk` calls the stack."""
    stack_id: str | None
    assembly: dict[str, str]
    """Digests of its parts."""
    observed: dict[str, dict[str, Any]]
    """What the plan rests on: facts by the stack or the address that they are about."""
    changes: list[Entry]

    @property
    def own_changes(self) -> list[Entry]:
        """Without the resources that earlier deploys left retiring."""
        return [entry for entry in self.changes if entry.action is not Action.RETIRING]

    @property
    def has_changes(self) -> bool:
        return bool(self.own_changes)

    @property
    def refusals(self) -> list[Entry]:
        return [entry for entry in self.changes if entry.action is Action.REFUSE]
