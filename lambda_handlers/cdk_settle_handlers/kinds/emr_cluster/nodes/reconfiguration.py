"""Applies changed configurations to the instance groups or fleets of a running cluster."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from ....aws.client import without_empty
from ....model.changes import Change
from ....model.fields import Field
from ....runtime.errors import TryLater
from ....runtime.journal_keys import NoticeKey
from ....runtime.outcomes import Wait
from ....runtime.run import MAX_READ_LAG_SECONDS, Run
from ..model.cluster import FLEET_FIELDS, GROUP_FIELDS, EmrClusterModel
from ..model.configurations import Flat, flatten, from_api, merged, to_api, unmask
from ..model.records import Configuration
from ..reading.details import GIVEN_UP, Described, Details, is_draining, name_of, reason_of
from . import fleet_types

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_FIELD = EmrClusterModel.configurations
_APPLIED = "LastSuccessfullyAppliedConfigurations"
_BUSY = ("PROVISIONING", "BOOTSTRAPPING", "RESIZING", "RECONFIGURING")

Key = tuple[str, ...]

_RECONFIGURATION_QUEUED = NoticeKey("queued {}")
_SERVICES_MAY_RESTART = NoticeKey("restart {}")


class Holder(NamedTuple):
    """What has configurations of its own: a group, or one instance type of a fleet."""

    pool: Described
    described: Described
    change: Change
    """Stands for a change of those, under the field that declares them."""
    own_keys: set[Key]
    """Those that the stack declares for it alone, or did."""
    wanted: Flat
    before: Flat


class Reconfiguration(ABC):
    """A pool is an instance group or fleet. Its own configurations override those of the cluster."""

    def __init__(self, run: Run[EmrClusterModel], emr: EMRClient, details: Details) -> None:
        self._run, self._emr, self._details = run, emr, details
        self._desired, self._previous = run.request.desired, run.request.previous
        self._wanted = flatten(self._desired.configurations)
        self._launched_with = flatten(from_api(details.live.described))
        # The rollback of a deploy that switched reconfiguring on must undo what that deploy did.
        undoing = run.rolling_back and self._previous and self._previous.reconfigure_in_place
        self._is_on = bool(self._desired.reconfigure_in_place or undoing)

    def read_back(self, primary: Described) -> Sequence[Configuration]:
        """What is in force on the primary nodes: the declaration, if that means the same."""
        holder = next(self._holders_in(primary))
        found = [*from_api(self._details.live.described), *from_api(holder.described)]
        keys = _differing(unmask(flatten(found), self._wanted), self._wanted) - holder.own_keys
        # The primary's own configurations hide what a reconfiguration set, but not what the launch did.
        keys |= (
            _differing(unmask(self._launched_with, self._wanted), self._wanted)
            & self._launched_with.keys()
            & holder.own_keys
        )
        return found if keys else self._desired.configurations

    def diff(self) -> Iterator[Change]:
        if self._age is not None and self._busy():
            return
        if self._is_on and (kept := sorted(self._launched_with.keys() - self._wanted.keys())):
            yield _refusal(
                f"EMR cannot remove {'/'.join(kept[0])}, which the cluster was launched with. Give it another value, "
                "or turn reconfigure_in_place off to replace the cluster."
            )
        elif failed := self._failed():
            yield _refusal(
                f"EMR could not apply them to {name_of(failed)} ({reason_of(failed) or 'no reason given'}). "
                "Correct them; the provision-node logs under log_uri name the service that did not restart."
            )
        else:
            yield from self._changes()

    def overridden(self) -> Iterator[Change]:
        """What someone has set on a pool, where `diff` does not look since the stack does not reconfigure."""
        left_alone = [one for one in self._holders if one not in self._managed]
        if keys := {
            key for one in left_alone for key in self._differing(one) if key in flatten(from_api(one.described))
        }:
            yield Change.of(_FIELD, None, self._desired.configurations, keys=_named(keys))

    def send(self) -> None:
        if busy := self._busy():
            why = ", which ends once the tasks on the nodes that it gives up have" if is_draining(busy) else ""
            raise TryLater(f"{self._status(busy)}{why}, and cannot be reconfigured yet")
        wrong = [one for one in self._managed if self._wrong_keys(one)]
        self._modify(wrong)
        for pool in (one.pool for one in wrong if is_draining(one.pool)):
            self._run.notify(
                _RECONFIGURATION_QUEUED.of(pool["Id"]),
                f"{self._status(pool)}: EMR reconfigures it once it has drained.",
            )

    def catching_up(self) -> Wait | None:
        busy = self._busy() if self._age is not None else None
        return Wait(self._status(busy)) if busy else None

    def for_new_pool(self) -> Sequence[Configuration]:
        """A new pool inherits what the cluster was launched with, which earlier deploys may have overridden."""
        inherits = unmask(self._launched_with, self._wanted) == self._wanted
        return [] if inherits and not self._is_on else self._desired.configurations

    def refusal_of_new_type(self, name: str) -> str | None:
        if self._is_on or self._run.rolling_back or not self.for_new_pool():
            return None
        return (
            f"{name} would lack the configurations, which this cluster was not launched with. Set "
            "reconfigure_in_place=True, so that the fleet gets them."
        )

    @abstractmethod
    def _ours(self) -> list[Described]:
        """The pools that are declared."""

    @abstractmethod
    def _holders_in(self, pool: Described) -> Iterator[Holder]: ...

    @abstractmethod
    def _has_failed(self, holder: Holder) -> bool:
        """Whether one that has come to rest is without what this request sent."""

    @abstractmethod
    def _modify(self, holders: Sequence[Holder]) -> None: ...

    @cached_property
    def _holders(self) -> list[Holder]:
        return [holder for pool in self._ours() for holder in self._holders_in(pool)]

    @cached_property
    def _managed(self) -> list[Holder]:
        return [one for one in self._holders if self._is_on or one.own_keys]

    @cached_property
    def _awaited(self) -> list[Holder]:
        """A drain can outlast the deploy. A rollback must not fail for that, and leaves its change queued behind it."""

        def is_past_waiting(pool: Described) -> bool:
            return is_draining(pool) and (self._run.rolling_back or (self._age is not None and not _is_behind(pool)))

        return [one for one in self._managed if not is_past_waiting(one.pool)]

    @cached_property
    def _age(self) -> float | None:
        paths = [_FIELD.name, *(one.change.path for one in self._managed)]
        return min((age for path in paths if (age := self._run.seconds_since_sent(path)) is not None), default=None)

    def _holder(
        self, pool: Described, described: Described, field: Field[Any], name: str, records: Sequence[Any]
    ) -> Holder:
        """`records` has its record, or None, in each of the request's declarations."""
        now, *earlier = [record.configurations if record else None for record in records]
        own = now or []
        own_before = earlier[0] if self._previous and earlier[0] is not None else own
        return Holder(
            pool,
            described,
            Change.of(field, None, own, f"{name}.configurations".lstrip("."), secret=True),
            {key for one in (own, *earlier) for key in flatten(one or ())},
            self._wanted | flatten(own),
            flatten((self._previous or self._desired).configurations) | flatten(own_before),
        )

    def _changes(self) -> Iterator[Change]:
        of_the_cluster: set[Key] = set()
        for holder in self._managed if self._age is None else self._awaited:
            keys = self._wrong_keys(holder)
            if self._is_on:
                of_the_cluster |= keys - holder.own_keys
                keys &= holder.own_keys
            if keys:
                yield holder.change.differing_in(_named(keys))
        if of_the_cluster:
            yield Change.of(_FIELD, None, self._desired.configurations, keys=_named(of_the_cluster))

    def _wrong_keys(self, holder: Holder) -> set[Key]:
        return self._differing(holder)

    def _differing(self, holder: Holder, member: str = "Configurations", *, as_before: bool = False) -> set[Key]:
        # A masked value is what was last sent.
        sent = holder.before if as_before or self._age is None else holder.wanted
        return _differing(
            unmask(self._launched_with | flatten(from_api(holder.described, member)), sent), holder.wanted
        )

    def _to_send(self, holder: Holder) -> list[Any]:
        return to_api(merged(self.for_new_pool(), holder.change.desired))

    def _busy(self, states: Sequence[str] = _BUSY) -> Described | None:
        return next((one.pool for one in self._awaited if one.pool["Status"]["State"] in states), None)

    def _failed(self) -> Described | None:
        if self._age is None or self._age < MAX_READ_LAG_SECONDS:
            return None
        return next((one.pool for one in self._awaited if self._has_failed(one)), None)

    def _status(self, pool: Described) -> str:
        return f"{name_of(pool)} of {self._details.live.name} is {pool['Status']['State']}"


class GroupReconfiguration(Reconfiguration):
    def _ours(self) -> list[Described]:
        return [
            one for one in self._details.groups if self._desired.group(one["InstanceGroupType"], one.get("Name", ""))
        ]

    def _holders_in(self, pool: Described) -> Iterator[Holder]:
        role = pool.get("InstanceGroupType", "MASTER")
        name = pool.get("Name", "") if role == "TASK" else ""
        records = [one.group(role, name) for one in self._run.request.declarations]
        yield self._holder(pool, pool, GROUP_FIELDS[role], name, records)

    def _wrong_keys(self, holder: Holder) -> set[Key]:
        # What a group was asked for is only in force once its version has been applied.
        return self._differing(holder) | (self._differing(holder, _APPLIED) if _is_behind(holder.pool) else set())

    def _has_failed(self, holder: Holder) -> bool:
        # Where a value is masked, the version that a group is left with has the earlier one.
        return _is_behind(holder.pool) and bool(
            self._differing(holder) or self._differing(holder, _APPLIED, as_before=True)
        )

    def _modify(self, holders: Sequence[Holder]) -> None:
        self._emr.modify_instance_groups(
            ClusterId=self._details.live.id,
            InstanceGroups=[
                {
                    "InstanceGroupId": one.pool["Id"],
                    "ReconfigurationType": "OVERWRITE",
                    "Configurations": self._to_send(one),
                }
                for one in holders
            ],
        )


class FleetReconfiguration(Reconfiguration):
    """A fleet's configurations have no versions. Only its state tells what was asked for from what is in force."""

    def catching_up(self) -> Wait | None:
        # Whoever began it, a step that died for one: EMR may yet revert it.
        if fleet := self._busy(["RECONFIGURING"]):
            return Wait(self._status(fleet))
        if self._age is not None and self._age < MAX_READ_LAG_SECONDS:
            return Wait(f"waiting for EMR to reconfigure {self._details.live.name}")
        return super().catching_up()

    def _ours(self) -> list[Described]:
        return [one for role, one in self._details.fleets.items() if role != "TASK" or self._desired.task_fleet]

    def _holders_in(self, pool: Described) -> Iterator[Holder]:
        role = pool["InstanceFleetType"]
        fleets = [one.fleets.get(role) for one in self._run.request.declarations]
        for described in pool["InstanceTypeSpecifications"]:
            name = described["InstanceType"]
            records = [
                fleet and next((one for one in fleet.types if one.instance_type == name), None) for fleet in fleets
            ]
            yield self._holder(pool, described, FLEET_FIELDS[role], name, records)

    def _has_failed(self, holder: Holder) -> bool:
        # EMR suspends a fleet that it could not revert, but also a task fleet for which there is no Spot.
        is_stuck = holder.pool["Status"]["State"] in GIVEN_UP and holder.pool["InstanceFleetType"] != "TASK"
        return is_stuck or bool(self._wrong_keys(holder))

    def _modify(self, holders: Sequence[Holder]) -> None:
        for fleet in {one.pool["Id"]: one.pool for one in holders}.values():
            # Each type goes as it is, since EMR overwrites the fields that are left out.
            configs = {name: fleet_types.to_api(one) for name, one in fleet_types.read(fleet, self._details).items()}
            for holder in (one for one in self._managed if one.pool is fleet):
                # A type with no configurations is left as it is, so the last ones are removed by emptying them.
                emptied = [
                    {"Classification": one.classification, "Properties": {}} for one in from_api(holder.described)
                ]
                configs[holder.described["InstanceType"]] |= without_empty(
                    Configurations=self._to_send(holder) or emptied
                )
            change: Any = {"InstanceFleetId": fleet["Id"], "InstanceTypeConfigs": list(configs.values())}
            self._emr.modify_instance_fleet(ClusterId=self._details.live.id, InstanceFleet=change)
            self._run.notify(
                _SERVICES_MAY_RESTART.of(fleet["Id"]), f"Reconfiguring {name_of(fleet)} may restart its services."
            )


def _differing(one: Flat, other: Flat) -> set[Key]:
    return {key for key in one | other if one.get(key) != other.get(key)}


def _named(keys: Iterable[Key]) -> tuple[str, ...]:
    return tuple(sorted("/".join(key) for key in keys))


def _is_behind(group: Described) -> bool:
    return bool(group.get("ConfigurationsVersion", 0) > group.get("LastSuccessfullyAppliedConfigurationsVersion", 0))


def _refusal(why: str) -> Change:
    return Change.of(_FIELD, None, None, refusal=why)
