"""What a request remembers between steps.

A step may die before its checkpoint is saved, so a resource is found again by its marker tags, not only by a saved id.
A Step Functions execution can outlast an upgrade of the handler, so the stored keys must never change.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from enum import StrEnum
from typing import Any, Self, TypedDict

from ..model import earlier_formats

CHECKPOINT_VERSION = 1


class RequestStage(StrEnum):
    """A request goes through these stages in order, and skips the stages that it does not need."""

    FIND_EARLIER_REQUESTS = "survey"
    STOP_EARLIER_REQUESTS = "take-over"
    PLAN = "plan"
    CREATE = "create"
    APPLY_CHANGES = "sync"
    """The request is bringing its resource to the declared state."""
    AWAIT_WORKLOADS = "await-work"
    """The resource is as declared, and runs work that the deploy waits for."""
    RECREATE = "remake"
    """The request is deleting a new resource that is broken, and then goes back to CREATE."""
    DELETE = "delete"
    CLEAN_UP_AFTER_FAILURE = "undo"
    """The request has failed, and is deleting the resource that it created. This can follow any other stage."""


class DeleteReason(StrEnum):
    """Why CloudFormation sent a Delete."""

    DESTROY = "destroy"
    CLEAN_UP = "clean-up"
    """An update has replaced the resource, or no longer declares it."""
    ROLLBACK = "rollback"
    """The deploy that created the resource has failed."""


@dataclass(repr=False, eq=False)
class RequestTiming:
    started: float
    deadline: float
    not_before: float = 0
    """A lower bound for the current time, since the clocks of two Lambda hosts may disagree."""


@dataclass(repr=False, eq=False)
class RequestHistory:
    """The facts that a request has learned from the stack's status and from earlier requests for its resource."""

    rolling_back: bool = False
    delete_reason: str = DeleteReason.DESTROY.value
    executions_to_stop: list[str] = field(default_factory=list)
    abandoned_request_ids: list[str] = field(default_factory=list)
    """The ids of the requests that CloudFormation has stopped waiting for. Their resources must be deleted."""
    first_abandoned_request_start_time: float | None = None
    """The start time of the oldest request that CloudFormation stopped waiting for, or None if unknown."""
    resource_names_in_earlier_requests: list[str] = field(default_factory=list)
    """The names and ids that earlier requests mention, by which their resources are found without a search."""
    adopt_values_in_earlier_requests: list[str] = field(default_factory=list)
    """The values of `adopt` in earlier requests."""
    executions_with_earlier_declarations: list[str] = field(default_factory=list)
    """The ARNs of the Step Functions executions, newest first, whose input has the resource's earlier properties."""
    failed_request_id: str | None = None
    """The id of the previous request, if it failed after reporting success to CloudFormation, with no rollback."""
    rolled_back_execution_arn: str | None = None
    """In a rollback, the execution of the request that is being undone."""
    retirement_delete_execution_arns: list[str] = field(default_factory=list)
    """The ARNs of the Step Functions executions that wait to delete this logical id's replaced resources."""


@dataclass(repr=False, eq=False)
class RequestProgressJournal:
    """What the request has done and observed. `journal_keys` has the types of the keys."""

    changes_sent_at: dict[str, float] = field(default_factory=dict)
    timestamps_by_key: dict[str, float] = field(default_factory=dict)
    occurrence_counts_by_key: dict[str, int] = field(default_factory=dict)
    user_messages_by_topic: dict[str, str] = field(default_factory=dict)
    """The messages to show the user when the request succeeds, by topic."""
    awaited_work_ids: list[str] | None = None
    """The ids of the unfinished work, such as EMR steps, that the deploy waits for. None until looked up."""


class InterruptedListing(TypedDict):
    found: dict[str, str]
    """The names of the resources on the pages that were read, by id."""
    marker: str | None
    """AWS's token for the next page."""


@dataclass(repr=False, eq=False)
class ResourceSearchProgress:
    """How far the request has got in searches that can be too long for one step."""

    examined_resource_ids: list[str] = field(default_factory=list)
    """The ids that a search has examined, and need not examine again."""
    ids_of_other_owners: list[str] = field(default_factory=list)
    abandoned_resource_id: str | None = None
    """The id of the resource being deleted because CloudFormation gave up on the request that created it."""
    interrupted_listings: dict[str, InterruptedListing] = field(default_factory=dict)
    """The listings that were throttled before their last page, by their query."""
    arns_in_use: dict[str, list[str]] = field(default_factory=dict)
    """The ARNs of the S3 objects, KMS keys and log groups that running clusters still use, by type of access."""


@dataclass(repr=False, eq=False)
class ConcurrentRequests:
    """The stack's running requests, as last counted."""

    total: int = 1
    """The number of the stack's running requests, including this request."""
    started_earlier: int = 0
    counted_at: float = 0
    was_throttled: bool = False
    retry_at: float = 0
    """When this request may try again, if it was throttled."""
    delay_seconds_per_earlier_request: float = 0
    """Each request that started earlier delays this request by this many seconds."""


@dataclass(repr=False, eq=False)
class RequestFailures:
    may_have_unrecorded_write: bool = False
    """Whether a crash or a lost AWS response may have left a write that the checkpoint does not record."""
    consecutive_crash_count: int = 0
    """How many Lambda invocations for this request have crashed in a row."""
    resource_recreation_count: int = 0
    failure_reason: str | None = None
    """The reason why the request failed, kept while the request deletes what it created."""


@dataclass(repr=False, eq=False)
class LongRequestState:
    """The state of a request that may go on after CloudFormation's limit of one hour."""

    cfn_response_deadline: float | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    """The resource's last seen Fn::GetAtt attributes, saved so that responding needs no AWS call."""
    has_sent_early_cfn_response: bool = False
    """Whether CloudFormation was sent SUCCESS before the work ended, as happens near its one-hour limit."""
    continues_after_deploy: bool = False
    """Whether the update goes on in the background after the deploy, because running jobs delay the update."""


@dataclass(repr=False, eq=False)
class SettingsForRollback:
    """The record of what an update wrote, which its rollback needs. Values are in template form, by field name."""

    written_field_and_tag_names: list[str] | None = None
    """The names of the fields and tags that this request may have changed, or None if not yet known."""
    values_before_update: dict[str, Any] = field(default_factory=dict)
    """The earlier values of the written fields, where they differ from the earlier declaration."""
    fields_and_tags_to_restore: list[str] | None = None
    """In a rollback, the only fields and tags that this request may write."""
    values_overriding_declaration: dict[str, Any] = field(default_factory=dict)
    """The values that this request writes in place of the declared ones."""


_JSON_KEY_BY_FIELD_NAME = {
    "delete_reason": "occasion",
    "executions_to_stop": "to_stop",
    "abandoned_request_ids": "abandoned",
    "first_abandoned_request_start_time": "since",
    "resource_names_in_earlier_requests": "leads",
    "adopt_values_in_earlier_requests": "adoptees",
    "executions_with_earlier_declarations": "history",
    "failed_request_id": "failed",
    "rolled_back_execution_arn": "undoes",
    "retirement_delete_execution_arns": "retirements",
    "changes_sent_at": "applied",
    "awaited_work_ids": "awaited",
    "ids_of_other_owners": "not_ours",
    "abandoned_resource_id": "leftover",
    "interrupted_listings": "listings",
    "arns_in_use": "access",
    "total": "peers",
    "started_earlier": "ahead",
    "retry_at": "turn_at",
    "may_have_unrecorded_write": "unsure",
    "resource_recreation_count": "remakes",
    "timestamps_by_key": "times",
    "occurrence_counts_by_key": "counts",
    "user_messages_by_topic": "notices",
    "examined_resource_ids": "checked",
    "consecutive_crash_count": "crashes",
    "failure_reason": "failure",
    "has_sent_early_cfn_response": "answered",
    "continues_after_deploy": "in_background",
    "written_field_and_tag_names": "written",
    "values_before_update": "overwritten",
    "fields_and_tags_to_restore": "scope",
    "values_overriding_declaration": "substitutes",
    "delay_seconds_per_earlier_request": "seconds_each",
    "cfn_response_deadline": "answer_by",
}
"""Maps a checkpoint field's name to its key in the saved JSON, where the two differ."""
_CHECKPOINT_SECTION_TYPES = {
    "schedule": RequestTiming,
    "history": RequestHistory,
    "journal": RequestProgressJournal,
    "searches": ResourceSearchProgress,
    "concurrent": ConcurrentRequests,
    "faults": RequestFailures,
    "long_running": LongRequestState,
    "settings": SettingsForRollback,
}


@dataclass(repr=False, eq=False)
class RequestCheckpoint:
    schedule: RequestTiming
    stage: RequestStage = RequestStage.FIND_EARLIER_REQUESTS
    action: str | None = None
    """The action, such as create or replace, is chosen once, so that all steps of a request do the same thing."""
    target_physical_id: str | None = None
    """The physical id of the resource that this request creates, adopts or updates."""
    last_observed_resource_state: str = "nothing was observed yet"
    history: RequestHistory = field(default_factory=RequestHistory)
    journal: RequestProgressJournal = field(default_factory=RequestProgressJournal)
    searches: ResourceSearchProgress = field(default_factory=ResourceSearchProgress)
    concurrent: ConcurrentRequests = field(default_factory=ConcurrentRequests)
    faults: RequestFailures = field(default_factory=RequestFailures)
    long_running: LongRequestState = field(default_factory=LongRequestState)
    settings: SettingsForRollback = field(default_factory=SettingsForRollback)

    @property
    def can_respond_early(self) -> bool:
        return bool(self.target_physical_id and self.long_running.attributes)

    @property
    def deadline(self) -> float:
        """The time at which the request times out. It exceeds an hour only once the resource has a physical id."""
        may_go_on = self.long_running.has_sent_early_cfn_response or self.can_respond_early
        return (
            self.schedule.deadline if may_go_on else self.long_running.cfn_response_deadline or self.schedule.deadline
        )

    def to_json(self) -> dict[str, Any]:
        """The fields of all the checkpoint's sections are saved in one flat JSON object."""
        saved = {"version": CHECKPOINT_VERSION, "stage": self.stage.value, "action": self.action}
        saved |= {"target": self.target_physical_id, "last_seen": self.last_observed_resource_state}
        for part in (getattr(self, name) for name in _CHECKPOINT_SECTION_TYPES):
            saved |= {_json_key_of_field(one): getattr(part, one.name) for one in fields(part)}
        return saved

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        parts = {
            name: part(
                **{one.name: saved[_json_key_of_field(one)] for one in fields(part) if _json_key_of_field(one) in saved}
            )
            for name, part in _CHECKPOINT_SECTION_TYPES.items()
        }
        stage = RequestStage(saved.get("stage") or earlier_formats.request_stage_of_old_format_checkpoint(saved))
        return cls(
            stage=stage,
            action=saved["action"],
            target_physical_id=saved["target"],
            last_observed_resource_state=saved["last_seen"],
            **parts,
        )


def _json_key_of_field(one: Field[Any]) -> str:
    return _JSON_KEY_BY_FIELD_NAME.get(one.name, one.name)
