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
"""This lookup gives the ARNs with a stack's marker tags. Its results can be stale, and include deleted resources."""


class AllowsDuplicateNames(ABC):
    """The AWS service lets several resources share a name, and cannot describe a resource by its name."""

    @abstractmethod
    def find_by_name(self, name: str, since: float | None) -> list[LiveResource]:
        """The live resources of this name. With `since`, this stack's resources created from then on, even if ended."""

    @abstractmethod
    def find_owned(self, names: Collection[str] | None, since: float | None) -> list[LiveResource]:
        """The live resources with this request's marker tags and any of these names, not created before `since`."""


class SearchesByTags(ABC):
    """The manager searches by tags, because describing every resource in the Region would take too many calls."""

    @abstractmethod
    def find_candidates_with_same_marker_tags(
        self, physical_ids: Collection[str], tagged: TaggedArnLookup
    ) -> Iterable[LiveResource]:
        """Return every live resource with the same marker tags as the given resources, and possibly others."""


class ReadsInBulk(ABC):
    @abstractmethod
    def prefetch(self, resources: Sequence[LiveResource]) -> list[LiveResource]:
        """Read in bulk the details that `diff` needs, and return the resources with those details."""


class ReadsCreateOnlyValues(ABC):
    """The resource's Describe response lacks some of the settings that force a replacement."""

    @abstractmethod
    def create_only_values(self, live: LiveResource, described: ValuesByName) -> ValuesByName:
        """The values from the description, together with the missing ones."""


class ReadsUpdatableValues(ABC):
    """The resource's Describe response does not give the values that a rollback should restore."""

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
    """The resource can be changed outside the stack in ways that no deploy undoes."""

    @abstractmethod
    def overridden_settings(self, live: LiveResource) -> Iterable[FieldChange]:
        """The create-only settings that someone has overridden on the running resource."""

    @abstractmethod
    def parts_added_outside_stack(self, live: LiveResource) -> Iterable[str]:
        """List the parts that were added outside the stack, and that are deleted with the resource."""


class ReportsIamAccessInUse(ABC):
    """The resource shares its IAM role with its replacement."""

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
    """The resource can be declared to end after its work, and must then not be created again."""

    @abstractmethod
    def completed_normally(self, live: LiveResource | None) -> LiveResource | None:
        """The last known description, if the resource was meant to end by itself and did."""

    @abstractmethod
    def workload_failure(self, live: LiveResource) -> FailureDiagnosis | None:
        """The failure of the work that the resource was created for."""

    @abstractmethod
    def last_known_description(self, physical_id: str) -> LiveResource:
        """What the id and the declaration tell of a resource that AWS no longer describes."""


class LosesSettingsOnReplacement(ABC):
    checks_settings_before_recreating: ClassVar[bool] = False
    """Whether an adopted resource that has ended is created again only if it keeps all its settings."""

    @abstractmethod
    def settings_a_replacement_would_lose(self, live: LiveResource) -> Iterable[str]:
        """The settings that no field declares, and that `create` cannot give to a replacement."""


class DetectsAccidentalReplacement(ABC):
    @abstractmethod
    def unintended_replacement_cause(self, live: LiveResource) -> str | None:
        """What forces a replacement that the user probably did not intend, and how to avoid it."""


class HasDeleteBlockers(ABC):
    """Running work, deletion protection or dependent resources can block the resource's deletion."""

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
