"""What a kind of resource supplies to the runtime: short calls that never wait."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Generic, Self

from ..model import api
from ..model.access import Access
from ..model.changes import Change
from ..model.fields import Field
from ..model.markers import Tags, came_by_adoption
from ..model.rates import RateLimits
from ..model.resource import ResourceModel
from ..model.types import Values
from ..model.undeclared import keep_undeclared
from .activity import Activity
from .diagnosis import Diagnosis, UsualFix, usual_fix
from .errors import Retryable
from .live import Live, Phase
from .obstacles import Obstacle
from .outcomes import Pending
from .run import M, Request, Run

TagIndex = Callable[[str], Collection[str]]
"""From a resource type, such as "ecs:cluster", to the ARNs that have the markers. It lags, and lists deleted ones."""


class Manager(ABC, Generic[M]):
    """One is made for each step, so it may cache what it reads."""

    model: ClassVar[type[ResourceModel]]
    poll_seconds: ClassVar[int]
    read_lag: ClassVar[int]
    """Seconds that a write may take to show in describe and list calls."""
    rate_limits: ClassVar[RateLimits]
    retryable: ClassVar[tuple[Retryable, ...]] = ()
    usual_fixes: ClassVar[tuple[UsualFix, ...]] = ()
    copies: ClassVar[Mapping[str, str]] = {}
    """The paths of changes that copy a field to another resource, each with the name of that field."""
    delete_call: ClassVar[str]
    """The operation that deletes the resource. The client refuses it outside `delete`."""
    deletes_while_settling: ClassVar[bool] = False
    work_outlasts_updates: ClassVar[bool] = True
    """Whether running work goes on using a role or a group that an update in place gives up."""
    inherits_settings: ClassVar[bool] = False
    """Whether a resource that has ended is made again with the settings that it came with."""

    def __init__(self, run: Run[M]) -> None:
        self.run = run
        self.last_state: str | None = None
        """What AWS last said of the resource in this step, for the log."""
        self.last_reason = ""

    @property
    def request(self) -> Request[M]:
        return self.run.request

    @property
    def desired(self) -> M:
        return self.request.desired

    @property
    def previous(self) -> M | None:
        return self.request.previous

    def serving(self, request: Request[M]) -> Self:
        """A manager for another request, within the same step."""
        return type(self)(replace(self.run, request=request))

    @classmethod
    def recognises(cls, physical_id: str) -> bool:
        return cls.model.is_id(physical_id)

    @classmethod
    def physical_id_of(cls, arn: str) -> str:
        return arn

    @classmethod
    def native_physical_id(cls, live: Live) -> str:
        """The id by which a stack knows the resource if it holds it as the native type."""
        return live.id

    def removable_tags(self, field: Field[Tags], live: Tags) -> Collection[str]:
        """The keys that go unless they are declared: those that we declared before, or with prune_tags all."""
        declared = dict.fromkeys(key for one in self.request.earlier for key in one[field.name])
        return live if self.desired.prune_tags else declared

    # Observe. None of these writes.

    def observe(self, physical_id: str) -> Live | None:
        """The resource, its tombstone, or None. A name is reusable at once, so a tombstone can have a live namesake."""
        live = max(self.describe([physical_id]), key=lambda found: found.exists, default=None)
        self.last_state, self.last_reason = (live.state, live.reason) if live else ("absent", "")
        return live

    @abstractmethod
    def describe(self, physical_ids: Sequence[str]) -> Iterable[Live]:
        """Those that AWS knows, tombstones too, in as few calls as it allows."""

    @abstractmethod
    def search(self) -> Iterable[Live]:
        """The resources in the Region, without tombstones."""

    def suspects(self, held: Collection[str], tagged: TagIndex) -> Iterable[Live]:
        """At least the resources that may have the same markers as those with these ids, without tombstones."""
        return self.search()

    def owned(self) -> list[Live]:
        """All that carry this request's address. It costs as much as `search`."""
        return [live for live in self.search() if self.request.owner.owns(live.tags)]

    def owned_under(self, names: Collection[str], since: float | None) -> list[Live]:
        """Those among them that have one of these names. None was made before `since`."""
        # A request may have failed for a name that AWS would not even look up.
        found = self.describe(sorted(filter(self.model.is_name, names)))
        return [live for live in found if live.exists and self.request.owner.owns(live.tags)]

    def remains_of(self, physical_id: str) -> Live:
        """What the id alone tells of a resource that AWS no longer describes."""
        return Live(physical_id, physical_id, physical_id.rpartition("/")[2], "DELETED", Phase.GONE, {}, {})

    def prefetch(self, resources: Sequence[Live]) -> list[Live]:
        """The same resources, with whatever `diff` would read for each fetched in bulk."""
        return list(resources)

    def named(self, name: str, since: float | None = None) -> list[Live]:
        """The resources of this name. With `since`, a shared name need only find ours from then on, ended ones too."""
        live = self.observe(name)
        return [live] if live and live.exists else []

    def read_back(self, live: Live) -> Values:
        """The canonical values of the fields that the description tells, and of all that can force a replacement."""
        found = self._read_fields(live)
        model = api.canonical(self.model, found)
        return {name: model[name] for name in found}

    def _read_fields(self, live: Live) -> Values:
        return api.read_fields(api.described_fields(self.model), lambda _: live.described)

    def wanted(self, current: M) -> M:
        """What a resource that has these settings should have. A kind adds what it must look up or keep."""
        return keep_undeclared(self.desired, current, self.request.earlier)

    def inherited(self, live: Live | None) -> Values:
        """What a resource that came by adoption has, in fields that the stack has always left to AWS."""
        if live is None or not came_by_adoption(live.tags):
            return {}
        left_to_aws = (
            one for one in self.model.fields.values() if one.inheritable and (one.aws_chooses or one.aws_default)
        )
        names = [one.name for one in left_to_aws if all(d[one.name] == one.default for d in self.request.declarations)]
        actual = self.read_back(live) if names else {}
        return {name: actual[name] for name in names if name in actual}

    @abstractmethod
    def diff(self, live: Live) -> Iterable[Change]:
        """What differs among the settings that change in place. The runtime adds the tags.

        A change that would destroy something says so as its `loss`.
        """

    def live_values(self, live: Live, declaration: M, names: Sequence[str]) -> Values:
        """What the resource has in these fields, as far as that reads back. The declaration fills in the rest."""
        current = api.read(self.model, live.described)
        return {one.name: current[one.name] for one in api.described_fields(self.model) if one.name in names}

    def changing_after_adoption(self) -> Sequence[str]:
        """The fields in which an adoptee keeps its own values only for as long as `adopt` is set."""
        return ()

    def access_in_use(self, live: Live, granted: Mapping[Access, Collection[str]]) -> Iterable[tuple[Access, str]]:
        """The ARNs that the resource's role must be able to reach. `granted` is what the last deploy gave it."""
        return ()

    def overridden(self, live: Live) -> Iterable[Change]:
        """Create-only settings that someone has overridden on the running resource. No deploy undoes that."""
        return ()

    def additions(self, live: Live) -> Iterable[str]:
        """The parts that others have added, which the stack leaves alone. They end with the resource."""
        return ()

    def untransferable(self, live: Live) -> Iterable[str]:
        """The settings that no field declares, and that `create` cannot give to a successor."""
        return ()

    @abstractmethod
    def plan_delete(self, live: Live) -> Sequence[Obstacle[M]]:
        """What may stand in the way of deleting the resource. The runtime decides on them, and clears them."""

    def declare_orphan(self, live: Live, *, force: bool) -> M:
        """A declaration to delete a resource by, when no stack has one."""
        permissions = {name: force for obstacle in self.plan_delete(live) for name in obstacle.forced_by}
        return type(self.desired)(**self.read_back(live), **permissions)

    @abstractmethod
    def attributes(self, live: Live) -> Mapping[str, str]: ...

    @abstractmethod
    def activity(self, live: Live) -> Activity: ...

    def diagnose(self, live: Live) -> Diagnosis | None:
        """The latest failure of the resource, or of its work. It adds to what `str(live)` says."""
        fix = usual_fix(self.usual_fixes, live.reason)
        return Diagnosis("", fix) if fix else None

    def completed_normally(self, live: Live | None) -> Live | None:
        """The remains of a resource that was meant to end by itself, and did."""
        return None

    def held_up_by_work(self, live: Live) -> str | None:
        """The running work for which AWS puts off a change, in a sentence without its full stop."""
        return None

    def failed_work(self, live: Live) -> Diagnosis | None:
        """The failure of the work that the resource was made for, if it exists only to run that."""
        return None

    def accidental_cause(self, live: Live) -> str | None:
        """What forces this replacement although the user can hardly have meant it, and how to avoid it."""
        return None

    def is_worth_remaking(self, live: Live) -> bool:
        """Whether a resource that was just made is broken in a way that making it again may cure."""
        return False

    def catching_up(self, live: Live) -> Pending | None:
        """With nothing left to send: what is still on its way to the declared state."""
        return None

    def await_work(self, live: Live) -> Pending | None:
        """With the resource as declared: the work that this request gave it, if the deploy is to wait for that."""
        return None

    # Ensure, sync and delete.

    def new_name(self) -> str:
        return self.desired.name_to_create or self.request.owner.generated_name(self.request.id)

    @abstractmethod
    def create(self, name: str, tags: Tags, predecessor: Live | None) -> str:
        """Send the create call, with the tags and the predecessor's undeclared settings. Return the physical id."""

    @abstractmethod
    def sync(self, live: Live, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        """Send what can be sent now, yielding after each call the changes that it covered."""

    @abstractmethod
    def tag(self, live: Live, tags: Tags) -> None: ...

    @abstractmethod
    def untag(self, live: Live, keys: Sequence[str]) -> None: ...

    @abstractmethod
    def delete(self, live: Live) -> Pending:
        """Take the next step towards deleting a resource whose obstacles are cleared. Only the runtime calls it."""

    def writes_to_delete(self) -> int:
        """How many calls under the limit on writes a delete usually takes."""
        return 1

    def post_delete(self) -> Pending | None:
        """Clear up after a resource that is gone."""
        return None

    def abandon_delete(self) -> None:
        """Remove what `delete` set up, when the request fails."""


AnyManager = Manager[ResourceModel]
"""The manager of whichever kind a type name stands for."""
