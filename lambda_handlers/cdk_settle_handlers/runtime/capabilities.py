"""The optional interfaces of a resource manager. Each manager inherits those that its AWS service needs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from ..model.access import RoleAccessType
    from ..model.changes import FieldChange
    from ..model.types import ValuesByName
    from .activity import CapacityAndWorkloads
    from .diagnosis import FailureDiagnosis
    from .live import LiveResource
    from .obstacles import DeleteBlocker
    from .outcomes import RequestPending

TaggedArnLookup = Callable[[str], Collection[str]]
"""Gives the ARNs of a resource type that carry a stack's marker tags. It lags, and lists deleted resources too."""


class AllowsDuplicateNames(ABC):
    """For a service that lets several resources have one name, and cannot describe one by its name."""

    @abstractmethod
    def find_by_name(self, name: str, since: float | None) -> list[LiveResource]:
        """The live resources of this name. With `since`, this stack's resources created from then on, even if ended."""

    @abstractmethod
    def find_owned(self, names: Collection[str] | None, since: float | None) -> list[LiveResource]:
        """The live resources with this request's marker tags and any of these names, not created before `since`."""


class SearchesByTags(ABC):
    """For a service in which describing every resource of the Region costs too many calls."""

    @abstractmethod
    def possible_duplicates(self, physical_ids: Collection[str], tagged: TaggedArnLookup) -> Iterable[LiveResource]:
        """At least the live resources that have the same marker tags as these."""


class ReadsInBulk(ABC):
    @abstractmethod
    def prefetch(self, resources: Sequence[LiveResource]) -> list[LiveResource]:
        """The same resources, with what `diff` would otherwise read for each one."""


class ReadsCreateOnlyValues(ABC):
    """For a resource whose description lacks some of the settings that force a replacement."""

    @abstractmethod
    def create_only_values(self, live: LiveResource, described: ValuesByName) -> ValuesByName:
        """The values from the description, together with the missing ones."""


class ReadsUpdatableValues(ABC):
    """For a resource whose description does not give the values that a rollback should restore."""

    @abstractmethod
    def updatable_values(self, live: LiveResource, declaration: Any, names: Sequence[str]) -> ValuesByName:
        """The live values of these fields. What AWS does not tell is taken from the declaration."""


class ReportsCapacityAndWorkloads(ABC):
    @abstractmethod
    def capacity_and_workloads(self, live: LiveResource) -> CapacityAndWorkloads:
        """The resource's capacity and running work, for `status` and `watch`."""


class DiagnosesFailures(ABC):
    @abstractmethod
    def diagnose(self, live: LiveResource) -> FailureDiagnosis | None:
        """The latest failure of the resource or of its work, beyond the state and reason in its description."""


class ReportsOutsideChanges(ABC):
    """For a resource that others can change in ways that no deploy undoes."""

    @abstractmethod
    def overridden_settings(self, live: LiveResource) -> Iterable[FieldChange]:
        """The create-only settings that someone has overridden on the running resource."""

    @abstractmethod
    def added_parts(self, live: LiveResource) -> Iterable[str]:
        """The parts that someone has added to the resource. They end with it."""


class ReportsIamAccessInUse(ABC):
    """For a resource that shares its IAM role with its replacement."""

    @abstractmethod
    def access_in_use(
        self, live: LiveResource, granted: Mapping[RoleAccessType, Collection[str]]
    ) -> Iterable[tuple[RoleAccessType, str]]:
        """The ARNs that the resource's role must be able to reach. `granted` is what the last deploy allowed."""


class RecreatesWhenBroken(ABC):
    @abstractmethod
    def should_recreate(self, live: LiveResource) -> bool:
        """Whether a new resource is broken in a way that creating it again may cure."""


class FinishesUpdatesLater(ABC):
    @abstractmethod
    def unfinished_update(self, live: LiveResource) -> RequestPending | None:
        """Called when nothing is left to send. Says what has yet to reach the declared state."""


class DelaysUpdatesWhileBusy(ABC):
    @abstractmethod
    def work_delaying_update(self, live: LiveResource) -> str | None:
        """The running work for which AWS delays an update, in a sentence without its full stop."""


class RunsDeclaredWorkloads(ABC):
    @abstractmethod
    def unfinished_declared_work(self, live: LiveResource) -> RequestPending | None:
        """Called when the resource is as declared. Says which of the work from this request the deploy waits for."""


class AutoTerminates(ABC):
    """For a resource that can be declared to end after its work, and must then not be created again."""

    @abstractmethod
    def completed_normally(self, live: LiveResource | None) -> LiveResource | None:
        """The last known description, if the resource was meant to end by itself and did."""

    @abstractmethod
    def workload_failure(self, live: LiveResource) -> FailureDiagnosis | None:
        """The failure of the work that the resource was created for."""

    @abstractmethod
    def last_known_description(self, physical_id: str) -> LiveResource:
        """What the id and the declaration tell of a resource that AWS no longer describes."""


class HasUntransferableSettings(ABC):
    checks_settings_before_recreating: ClassVar[bool] = False
    """Whether an adopted resource that has ended is created again only if it keeps all its settings."""

    @abstractmethod
    def untransferable_settings(self, live: LiveResource) -> Iterable[str]:
        """The settings that no field declares, and that `create` cannot give to a replacement."""


class DetectsAccidentalReplacement(ABC):
    @abstractmethod
    def accidental_cause(self, live: LiveResource) -> str | None:
        """What forces a replacement that the user probably did not intend, and how to avoid it."""


class HasDeleteBlockers(ABC):
    """For a resource with running work, protection or dependent resources."""

    @abstractmethod
    def delete_blockers(self, live: LiveResource) -> Sequence[DeleteBlocker[Any]]:
        """List what may prevent a delete. The caller decides whether each blocker may be removed."""


class CleansUpAfterDelete(ABC):
    @abstractmethod
    def clean_up_after_delete(self) -> RequestPending | None:
        """Remove what remains of a deleted resource."""


class UndoesFailedDelete(ABC):
    @abstractmethod
    def undo_failed_delete(self) -> None:
        """Remove what the steps of a failed delete have set up."""
