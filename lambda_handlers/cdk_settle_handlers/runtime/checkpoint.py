"""What a request remembers between steps.

A step may die before its checkpoint is saved, so nothing here may be needed to find a resource again: markers do that.
A deploy can swap the handler's code under a running waiter, in either direction, so the stored keys are frozen.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, Self, TypeVar

CHECKPOINT_VERSION = 1
Part = TypeVar("Part", "Schedule", "Takeover", "Journal", "Scans", "Crowd", "Faults", "LongRunningState", "Settings")


class Stage(StrEnum):
    """Where a request is. It goes down this list, skipping what it does not need."""

    SURVEY = "survey"
    """Looking for earlier requests for the same resource."""
    TAKE_OVER = "take-over"
    """Stopping their waiters."""
    PLAN = "plan"
    CREATE = "create"
    SYNC = "sync"
    """Bringing the target to the declared state."""
    AWAIT_WORK = "await-work"
    """The target is as declared, and runs work that the deploy waits for."""
    REMAKE = "remake"
    """Removing a new resource that came out broken, before going back to CREATE."""
    DELETE = "delete"
    UNDO = "undo"
    """The request has failed, and removes what it made. Any stage can lead here."""


class DeleteReason(StrEnum):
    """Why CloudFormation sent a Delete."""

    DESTROY = "destroy"
    CLEAN_UP = "clean-up"
    """An update has replaced the resource, or no longer declares it."""
    ROLLBACK = "rollback"
    """The deploy that made the resource has failed."""


@dataclass(repr=False, eq=False)
class Schedule:
    started: float
    deadline: float
    not_before: float = 0
    """The earliest that it can be now. Two Lambda hosts may disagree, but time never runs backwards for us."""


@dataclass(repr=False, eq=False)
class Takeover:
    """What the survey found."""

    rolling_back: bool = False
    to_stop: list[str] = field(default_factory=list)
    """Waiters that this request has overtaken."""
    abandoned: list[str] = field(default_factory=list)
    """Requests that CloudFormation gave up on. What they made is removed."""
    occasion: str = DeleteReason.DESTROY.value
    since: float | None = None
    """When the first of their waiters started, if that is known of them all."""
    leads: list[str] = field(default_factory=list)
    """The names and ids that earlier requests mention. What they left can then be found without a search."""
    adoptees: list[str] = field(default_factory=list)
    """What they set `adopt` to."""
    history: list[str] = field(default_factory=list)
    """Earlier waiters, newest first, whose declarations matter to this request. Those are too long to store."""
    failed: str | None = None
    """The last request, if it failed and was not rolled back. After an early answer, the stack holds what it made."""
    undoes: str | None = None
    """In a rollback, the waiter of the request that is undone."""
    retirements: list[str] = field(default_factory=list)
    """The unfinished waiters of the resources that this address held earlier."""


@dataclass(repr=False, eq=False)
class Journal:
    """What the request has done to its target, and met with."""

    applied: dict[str, float] = field(default_factory=dict)
    """When each change was sent."""
    times: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    notices: dict[str, str] = field(default_factory=dict)
    """By topic: what the user must be told although the request succeeds."""
    awaited: list[str] | None = None
    """The ids of the work that has yet to end, once they are known."""


@dataclass(repr=False, eq=False)
class Scans:
    """Progress through searches that can be too long for one step."""

    checked: list[str] = field(default_factory=list)
    """Resources that do not use what we are about to clear up."""
    not_ours: list[str] = field(default_factory=list)
    leftover: str | None = None
    """The id of the one that is being removed."""
    listings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By what was asked: how far a listing got before it was throttled."""
    access: dict[str, list[str]] = field(default_factory=dict)
    """By their sort: the ARNs that earlier clusters have been found to use."""


@dataclass(repr=False, eq=False)
class Crowd:
    """The stack's running requests, as last counted."""

    peers: int = 1
    """All of them, this one too."""
    ahead: int = 0
    """Those that started earlier."""
    counted_at: float = 0
    was_throttled: bool = False
    turn_at: float = 0
    """When this request may try again, if it was throttled."""
    seconds_each: float = 0
    """How long each one that is ahead holds it up."""


@dataclass(repr=False, eq=False)
class Faults:
    unsure: bool = False
    """A step died or a reply was lost, so a write may have happened that is not in the journal."""
    crashes: int = 0
    """How many steps have died in a row."""
    remakes: int = 0
    failure: str | None = None
    """Why the request is in the UNDO stage."""


@dataclass(repr=False, eq=False)
class LongRunningState:
    """For a request that may go on after CloudFormation's hour."""

    answer_by: float | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    """The target's, as last seen, so that answering in time takes no call."""
    answered: bool = False
    """CloudFormation has been told of a success, and learns the real outcome from the continuations."""
    in_background: bool = False
    """Only running work holds the request up, so no continuation waits for it."""


@dataclass(repr=False, eq=False)
class Settings:
    """Where a request departs from its declaration. Values are in their wire form, by the name of their field."""

    written: list[str] | None = None
    """The fields and tags that this request may have written. None until it has looked."""
    overwritten: dict[str, Any] = field(default_factory=dict)
    """What those were before, where the earlier declaration does not tell."""
    scope: list[str] | None = None
    """The only fields and tags that this request, a rollback, may write."""
    substitutes: dict[str, Any] = field(default_factory=dict)
    """What it writes in place of the declared values."""


@dataclass(repr=False, eq=False)
class Checkpoint:
    schedule: Schedule
    stage: Stage = Stage.SURVEY
    action: str | None = None
    """What the plan chose. It is decided once, so that a request does not change its mind halfway."""
    target: str | None = None
    """The physical id of the resource that the action is about."""
    last_seen: str = "nothing was observed yet"
    takeover: Takeover = field(default_factory=Takeover)
    journal: Journal = field(default_factory=Journal)
    scans: Scans = field(default_factory=Scans)
    crowd: Crowd = field(default_factory=Crowd)
    faults: Faults = field(default_factory=Faults)
    overtime: LongRunningState = field(default_factory=LongRunningState)
    settings: Settings = field(default_factory=Settings)

    @property
    def can_answer_early(self) -> bool:
        return bool(self.target and self.overtime.attributes)

    @property
    def deadline(self) -> float:
        """Without a resource to name to CloudFormation, a request cannot go on past the hour."""
        is_stranded = not (self.overtime.answered or self.can_answer_early)
        return self.overtime.answer_by if self.overtime.answer_by and is_stranded else self.schedule.deadline

    def to_json(self) -> dict[str, Any]:
        saved = {"version": CHECKPOINT_VERSION, "stage": self.stage.value, "action": self.action}
        saved |= {"target": self.target, "last_seen": self.last_seen}
        # Release 0.1.0 knows no stage, and goes by these two flags.
        saved |= {"surveyed": self.stage is not Stage.SURVEY, "remaking": self.stage is Stage.REMAKE}
        for part in (
            self.schedule,
            self.takeover,
            self.journal,
            self.scans,
            self.crowd,
            self.faults,
            self.overtime,
            self.settings,
        ):
            saved |= vars(part)
        return saved

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        def load(part: type[Part]) -> Part:
            return part(**{one.name: saved[one.name] for one in fields(part) if one.name in saved})

        stage = Stage(saved["stage"]) if saved.get("stage") in list(Stage) else _stage_by_flags(saved)
        return cls(
            schedule=load(Schedule),
            stage=stage,
            **{name: saved[name] for name in ("action", "target", "last_seen")},
            takeover=load(Takeover),
            journal=load(Journal),
            scans=load(Scans),
            crowd=load(Crowd),
            faults=load(Faults),
            overtime=load(LongRunningState),
            settings=load(Settings),
        )


def _stage_by_flags(saved: Mapping[str, Any]) -> Stage:
    """For a checkpoint that release 0.1.0 wrote, or a later release with a stage of its own."""
    if saved["failure"] is not None:
        return Stage.UNDO
    if saved["action"] in (None, "delete"):
        if not saved["surveyed"]:
            return Stage.SURVEY
        return Stage.TAKE_OVER if saved["to_stop"] else Stage.PLAN
    if saved["remaking"]:
        return Stage.REMAKE
    return Stage.SYNC if saved["target"] else Stage.CREATE
