"""The results of drift detection."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ..model.changes import FieldChange
from ..runtime.live import LiveResource
from ..runtime.manager import AnyResourceManager
from .difference import PropertyDifference
from .stacks import DeployedDeclaration, DeployedStack

DEFAULT_DRIFT_SUMMARY = "it differs from its declaration"


class DriftProblem(StrEnum):
    CHANGED = "changed"
    MISSING = "missing"
    MARKERS = "markers"
    DUPLICATES = "claimants"
    CREATE_ONLY = "create-only"
    BROKEN = "broken"
    FAILED_WORK = "failed-work"
    RETIRING = "retiring"


@dataclass(frozen=True)
class DriftFinding:
    address: str
    """The logical ids of the enclosing nested stacks and of the resource, joined by slashes."""
    stack: str
    logical_id: str
    type: str
    id: str
    problem: DriftProblem
    summary: str
    differences: list[PropertyDifference] = field(default_factory=list)
    ids_with_same_marker_tags: list[str] = field(default_factory=list)
    is_fixable: bool = False
    advice: str | None = None
    command: str | None = None
    """The command that the advice refers to."""
    losses: dict[str, str] = field(default_factory=dict)
    """What fixing a difference would destroy, by the difference's path."""


@dataclass(frozen=True)
class ResourceDrift:
    declaration: DeployedDeclaration
    manager: AnyResourceManager
    """The resource's manager, whose request has the declared values."""
    live: LiveResource | None
    findings: list[DriftFinding]
    dynamic_reference_paths: list[str]
    """The properties with a dynamic reference, whose deployed value CloudFormation does not return."""
    notes: list[str]
    """Notes that are not drift, such as parts that were added outside the stack."""
    changes: Sequence[FieldChange] = ()
    """The changes that would fix the drifted settings. They contain secret values."""
    awaiting_deletion: Sequence[LiveResource] = ()
    """The replaced resources of this logical id that are still finishing their work."""
    overdue_deletion_ids: Sequence[str] = ()
    """The ids of the replaced resources that have awaited deletion long enough to be reported as drift."""

    @property
    def differences(self) -> list[PropertyDifference]:
        return [difference for finding in self.findings for difference in finding.differences]


@dataclass(frozen=True)
class DriftReport:
    stack: DeployedStack
    resources: list[ResourceDrift]

    @property
    def findings(self) -> list[DriftFinding]:
        return [finding for resource in self.resources for finding in resource.findings]
