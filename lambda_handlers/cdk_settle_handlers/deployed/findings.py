"""The results of drift detection."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ..model.changes import Change
from ..runtime.live import Live
from ..runtime.manager import AnyManager
from .difference import Difference
from .stacks import Declaration, DeployedStack

GENERIC_SUMMARY = "it differs from its declaration"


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
class Finding:
    address: str
    """The logical ids of the enclosing nested stacks and of the resource, joined by slashes."""
    stack: str
    logical_id: str
    type: str
    id: str
    problem: DriftProblem
    summary: str
    differences: list[Difference] = field(default_factory=list)
    ids_with_same_marker_tags: list[str] = field(default_factory=list)
    is_fixable: bool = False
    advice: str | None = None
    command: str | None = None
    """The command that the advice refers to."""
    losses: dict[str, str] = field(default_factory=dict)
    """What fixing a difference would destroy, by the difference's path."""


@dataclass(frozen=True)
class ResourceDrift:
    declaration: Declaration
    manager: AnyManager
    """The resource's manager, whose request has the declared values."""
    live: Live | None
    findings: list[Finding]
    dynamic_reference_paths: list[str]
    """The properties with a dynamic reference, whose deployed value CloudFormation does not return."""
    notes: list[str]
    """Notes that are not drift, such as parts that were added outside the stack."""
    changes: Sequence[Change] = ()
    """The changes that would fix the drifted settings. They contain secret values."""
    retiring: Sequence[Live] = ()
    """The replaced resources of this logical id that are still finishing their work."""
    overdue_ids: Sequence[str] = ()
    """The ids of the retiring resources that are old enough to be reported as drift."""

    @property
    def differences(self) -> list[Difference]:
        return [difference for finding in self.findings for difference in finding.differences]


@dataclass(frozen=True)
class DriftReport:
    stack: DeployedStack
    resources: list[ResourceDrift]

    @property
    def findings(self) -> list[Finding]:
        return [finding for resource in self.resources for finding in resource.findings]
