"""The data of a plan. The names of the fields are keys of the JSON output and of a saved plan, and are frozen."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from cdk_settle_handlers.deployed.difference import PropertyDifference


class PlanAction(StrEnum):
    CREATE = "create"
    ADOPT_EXISTING = "adopt"
    UPDATE = "update"
    MAY_UPDATE = "may-update"
    REPLACE = "replace"
    MAY_REPLACE = "may-replace"
    DELETE = "delete"
    MAY_DELETE = "may-delete"
    RETAIN = "retain"
    RELEASE_OWNERSHIP = "release"
    STOP_TRACKING = "forget"
    """The resource leaves the stack, and is already deleted or has another owner."""
    FIX_DRIFT = "mend"
    UNFIXED_DRIFT = "drift"
    """The resource has drift that applying the plan does not fix."""
    REPLACED_AWAITING_DELETION = "retiring"
    """An earlier deploy replaced the resource, which is finishing its work. This deploy does not change it."""
    REFUSE_DEPLOY = "refuse"


@dataclass(frozen=True)
class PlanEntry:
    address: str
    type: str
    action: PlanAction
    id: str | None = None
    differences: list[PropertyDifference] = field(default_factory=list)
    forcing: list[str] = field(default_factory=list)
    """The properties that force, or may force, a replacement."""
    drifted: list[str] = field(default_factory=list)
    """The paths at which the live resource differs from the deployed declaration."""
    reason: str | None = None
    command: str | None = None


@dataclass(frozen=True)
class DeployPlan:
    account: str
    region: str
    stack: str
    stack_path: str
    """The stack's construct path, by which `cdk` selects it."""
    stack_id: str | None
    assembly: dict[str, str]
    """The digests of the stack's template, settings and assets."""
    observed: dict[str, dict[str, Any]]
    """The live state that the plan was made from, by stack name or resource address."""
    changes: list[PlanEntry]

    @property
    def changes_of_this_deploy(self) -> list[PlanEntry]:
        """The changes that this deploy makes, without the pending deletions of earlier deploys."""
        return [entry for entry in self.changes if entry.action is not PlanAction.REPLACED_AWAITING_DELETION]

    @property
    def has_changes(self) -> bool:
        return bool(self.changes_of_this_deploy)

    @property
    def changes_that_block_deploy(self) -> list[PlanEntry]:
        return [entry for entry in self.changes if entry.action is PlanAction.REFUSE_DEPLOY]
