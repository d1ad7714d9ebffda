"""Applies changed configurations to the instance groups or fleets of a running cluster."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ...model.changes import Change
from ...runtime.aws import given
from ...runtime.errors import TryLater
from ...runtime.outcomes import Wait
from ...runtime.run import SHOW_SECONDS, Run
from .configurations import flatten, from_api, to_api, unmask
from .details import Described, Details, name_of, reason_of
from .model import EmrClusterModel
from .records import Configuration
from .sizing import GIVEN_UP

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_FIELD = EmrClusterModel.configurations
_APPLIED = "LastSuccessfullyAppliedConfigurations"
_BUSY = ("PROVISIONING", "BOOTSTRAPPING", "RESIZING", "RECONFIGURING")


class Reconfiguration(ABC):
    """A pool is an instance group or fleet. Its own configurations override those of the cluster."""

    def __init__(self, run: Run[EmrClusterModel], emr: EMRClient, details: Details) -> None:
        self._run, self._emr, self._details = run, emr, details
        self._desired, self._previous = run.request.desired, run.request.previous
        self._wanted = flatten(self._desired.configurations)
        self._before = flatten(self._previous.configurations) if self._previous else self._wanted
        self._launched_with = flatten(from_api(details.live.described))
        self._age = run.seconds_since_sent(_FIELD.name)
        # The rollback of a deploy that switched reconfiguring on must undo what that deploy did.
        undoing = run.rolling_back and self._previous and self._previous.reconfigure_in_place
        self._is_on = bool(self._desired.reconfigure_in_place or undoing)

    def read_back(self, primary: Described) -> Sequence[Configuration]:
        """What is in force on the primary nodes: the declaration, if that means the same."""
        found = [*from_api(self._details.live.described), *from_api(primary)]
        return self._desired.configurations if unmask(flatten(found), self._wanted) == self._wanted else found

    def diff(self) -> Iterator[Change]:
        if not self._is_on or (self._age is not None and self._busy()):
            return
        if kept := sorted(self._launched_with.keys() - self._wanted.keys()):
            yield _refusal(
                f"EMR cannot remove {'/'.join(kept[0])}, which the cluster was launched with. Give it another value, "
                "or turn reconfigure_in_place off to replace the cluster."
            )
        elif failed := self._failed():
            yield _refusal(
                f"EMR could not apply them to {name_of(failed)} ({reason_of(failed) or 'no reason given'}). "
                "Correct them; the provision-node logs under log_uri name the service that did not restart."
            )
        elif any(map(self._is_misconfigured, self._ours())):
            yield Change.of(_FIELD, None, self._desired.configurations, keys=self._differing_keys(self._wanted))

    def overridden(self) -> Iterator[Change]:
        """What someone has set on a pool, where `diff` does not look since the stack does not reconfigure."""
        if not self._is_on and (keys := self._differing_keys(())):
            yield Change.of(_FIELD, None, self._desired.configurations, keys=keys)

    def send(self) -> None:
        if busy := self._busy():
            raise TryLater(f"{self._status(busy)}, and cannot be reconfigured yet")
        self._modify([pool for pool in self._ours() if self._is_misconfigured(pool)])

    def catching_up(self) -> Wait | None:
        busy = self._busy() if self._age is not None else None
        return Wait(self._status(busy)) if busy else None

    def for_new_pool(self) -> Sequence[Configuration]:
        """A new pool inherits what the cluster was launched with, which earlier deploys may have overridden."""
        inherits = unmask(self._launched_with, self._wanted) == self._wanted
        return [] if inherits and not self._desired.reconfigure_in_place else self._desired.configurations

    @abstractmethod
    def _ours(self) -> list[Described]:
        """The pools that are declared."""

    @abstractmethod
    def _is_misconfigured(self, pool: Described) -> bool: ...

    @abstractmethod
    def _has_failed(self, pool: Described) -> bool:
        """Whether a pool that has come to rest is without what this request sent."""

    @abstractmethod
    def _modify(self, pools: Sequence[Described]) -> None: ...

    def _busy(self, states: Sequence[str] = _BUSY) -> Described | None:
        return next((pool for pool in self._ours() if pool["Status"]["State"] in states), None)

    def _differs(self, owner: Described, member: str = "Configurations", *, as_before: bool = False) -> bool:
        # A masked value is what was last sent.
        sent = self._before if as_before or self._age is None else self._wanted
        return unmask(self._launched_with | flatten(from_api(owner, member)), sent) != self._wanted

    def _differing_keys(self, also: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
        """Among those that a pool sets itself, and these others."""
        keys = set()
        for owner in (one for pool in self._ours() for one in pool.get("InstanceTypeSpecifications", [pool])):
            own = flatten(from_api(owner))
            in_force = unmask(self._launched_with | own, self._before)
            keys |= {key for key in (*own, *also) if in_force.get(key) != self._wanted.get(key)}
        return tuple(sorted("/".join(key) for key in keys))

    def _failed(self) -> Described | None:
        if self._age is None or self._age < SHOW_SECONDS:
            return None
        return next(filter(self._has_failed, self._ours()), None)

    def _status(self, pool: Described) -> str:
        return f"{name_of(pool)} of {self._details.live.name} is {pool['Status']['State']}"


class GroupReconfiguration(Reconfiguration):
    def _ours(self) -> list[Described]:
        names = {group.name for group in self._desired.task_groups}
        return [one for one in self._details.groups if one["InstanceGroupType"] != "TASK" or one.get("Name") in names]

    def _is_misconfigured(self, pool: Described) -> bool:
        # What a group was asked for is only in force once its version has been applied.
        return self._differs(pool) or (_is_behind(pool) and self._differs(pool, _APPLIED))

    def _has_failed(self, pool: Described) -> bool:
        # Where a value is masked, the version that a group is left with has the earlier one.
        return _is_behind(pool) and (self._differs(pool) or self._differs(pool, _APPLIED, as_before=True))

    def _modify(self, pools: Sequence[Described]) -> None:
        configurations = to_api(self._desired.configurations)
        self._emr.modify_instance_groups(
            ClusterId=self._details.live.id,
            InstanceGroups=[
                {"InstanceGroupId": group["Id"], "ReconfigurationType": "OVERWRITE", "Configurations": configurations}
                for group in pools
            ],
        )


class FleetReconfiguration(Reconfiguration):
    """A fleet's configurations have no versions. Only its state tells what was asked for from what is in force."""

    def catching_up(self) -> Wait | None:
        # Whoever began it, a step that died for one: EMR may yet revert it.
        if self._is_on and (fleet := self._busy(["RECONFIGURING"])):
            return Wait(self._status(fleet))
        if self._age is not None and self._age < SHOW_SECONDS:
            return Wait(f"waiting for EMR to reconfigure {self._details.live.name}")
        return super().catching_up()

    def _ours(self) -> list[Described]:
        return [one for role, one in self._details.fleets.items() if role != "TASK" or self._desired.task_fleet]

    def _is_misconfigured(self, pool: Described) -> bool:
        return any(map(self._differs, pool["InstanceTypeSpecifications"]))

    def _has_failed(self, pool: Described) -> bool:
        # EMR suspends a fleet that it could not revert, but also a task fleet for which there is no Spot.
        is_stuck = pool["Status"]["State"] in GIVEN_UP and pool["InstanceFleetType"] != "TASK"
        return is_stuck or self._is_misconfigured(pool)

    def _modify(self, pools: Sequence[Described]) -> None:
        for fleet in pools:
            configs = [self._type_config(one) for one in fleet["InstanceTypeSpecifications"]]
            change: Any = {"InstanceFleetId": fleet["Id"], "InstanceTypeConfigs": configs}
            self._emr.modify_instance_fleet(ClusterId=self._details.live.id, InstanceFleet=change)

    def _type_config(self, live: Described) -> Any:
        """The instance type as it is, since EMR overwrites the fields that are left out."""
        price = "BidPrice" if "BidPrice" in live else "BidPriceAsPercentageOfOnDemandPrice"
        kept = {key: live.get(key) for key in ("InstanceType", "WeightedCapacity", price, "CustomAmiId", "Priority")}
        volumes = Counter(tuple(device["VolumeSpecification"].items()) for device in live.get("EbsBlockDevices", []))
        devices = [{"VolumeSpecification": dict(one), "VolumesPerInstance": count} for one, count in volumes.items()]
        # An instance type with no configurations is left as it is, so the last ones are removed by emptying them.
        emptied = [
            {"Classification": one["Classification"], "Properties": {}} for one in live.get("Configurations", [])
        ]
        return given(
            **kept,
            EbsConfiguration=given(EbsBlockDeviceConfigs=devices, EbsOptimized=live.get("EbsOptimized")),
            Configurations=to_api(self._desired.configurations) or emptied,
        )


def _is_behind(group: Described) -> bool:
    return bool(group.get("ConfigurationsVersion", 0) > group.get("LastSuccessfullyAppliedConfigurationsVersion", 0))


def _refusal(why: str) -> Change:
    return Change.of(_FIELD, None, None, refusal=why)
