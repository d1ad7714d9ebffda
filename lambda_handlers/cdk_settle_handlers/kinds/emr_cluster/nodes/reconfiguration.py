"""Applies changed configurations to the instance groups or fleets of a running cluster."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from ....aws.client import without_empty_params
from ....model.changes import Change
from ....model.fields import Field
from ....runtime.errors import TryLater
from ....runtime.journal_keys import UserNoticeKey
from ....runtime.outcomes import PollAgain
from ....runtime.run import MAX_READ_LAG_SECONDS, RequestContext
from ..model.cluster import FLEET_FIELDS, GROUP_FIELDS, EmrClusterModel
from ..model.configurations import FlatConfigurations, flatten, from_api, merge_configurations, to_api, unmask
from ..model.records import Configuration
from ..reading.details import (
    SUSPENDED_STATES,
    ClusterDetails,
    Description,
    is_shrinking,
    name_or_id,
    state_change_reason,
)
from . import fleet_types

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_CONFIGURATIONS_FIELD = EmrClusterModel.configurations
_LAST_APPLIED_MEMBER = "LastSuccessfullyAppliedConfigurations"
_BUSY_STATES = ("PROVISIONING", "BOOTSTRAPPING", "RESIZING", "RECONFIGURING")

ConfigurationKey = tuple[str, ...]

_RECONFIGURATION_QUEUED = UserNoticeKey("queued {}")
_SERVICES_MAY_RESTART = UserNoticeKey("restart {}")


class ConfigurationTarget(NamedTuple):
    """An instance group, or one instance type of a fleet, with the configurations that it should have."""

    group_or_fleet: Description
    described: Description
    change: Change
    """The `Change` to report if the configurations declared for this target differ from the live ones."""
    own_configuration_keys: set[ConfigurationKey]
    """The configuration keys that the stack declares, or declared earlier, for this target alone."""
    wanted: FlatConfigurations
    before: FlatConfigurations


class Reconfiguration(ABC):
    """Updates the configurations of instance groups or fleets, which override the cluster's configurations."""

    def __init__(self, run: RequestContext[EmrClusterModel], emr: EMRClient, details: ClusterDetails) -> None:
        self._run, self._emr, self._details = run, emr, details
        self._declaration, self._previous = run.request.desired, run.request.previous
        self._declared_configurations = flatten(self._declaration.configurations)
        self._launched_with = flatten(from_api(details.live.described))
        # Rolling back a deploy that turned `reconfigure_in_place` on must also undo that deploy's reconfiguration.
        undoing = run.rolling_back and self._previous and self._previous.reconfigure_in_place
        self._reconfigures_in_place = bool(self._declaration.reconfigure_in_place or undoing)

    def read_create_only_values(self, primary: Description) -> Sequence[Configuration]:
        """Return the configurations in effect on the primary nodes, or the declared ones if the two are equivalent."""
        target = next(self._targets_in(primary))
        found = [*from_api(self._details.live.described), *from_api(target.described)]
        keys = (
            _differing_keys(unmask(flatten(found), self._declared_configurations), self._declared_configurations)
            - target.own_configuration_keys
        )
        # A key that the primary nodes override is still compared with the value that the cluster was launched with.
        keys |= (
            _differing_keys(unmask(self._launched_with, self._declared_configurations), self._declared_configurations)
            & self._launched_with.keys()
            & target.own_configuration_keys
        )
        return found if keys else self._declaration.configurations

    def diff(self) -> Iterator[Change]:
        if self._seconds_since_sent is not None and self._first_busy():
            return
        if self._reconfigures_in_place and (
            kept := sorted(self._launched_with.keys() - self._declared_configurations.keys())
        ):
            yield _refused_change(
                f"EMR cannot remove {'/'.join(kept[0])}, which the cluster was launched with. Give it another value, "
                "or turn reconfigure_in_place off to replace the cluster."
            )
        elif failed := self._first_failed():
            yield _refused_change(
                f"EMR could not apply them to {name_or_id(failed)} "
                f"({state_change_reason(failed) or 'no reason given'}). "
                "Correct them; the provision-node logs under log_uri name the service that did not restart."
            )
        else:
            yield from self._configuration_changes()

    def changed_outside_stack(self) -> Iterator[Change]:
        """Yield the configurations that were changed outside the stack on nodes that a deploy does not reconfigure."""
        left_alone = [one for one in self._all_targets if one not in self._reconfigured_targets]
        if keys := {
            key for one in left_alone for key in self._differing_keys(one) if key in flatten(from_api(one.described))
        }:
            yield Change.of(_CONFIGURATIONS_FIELD, None, self._declaration.configurations, keys=_display_keys(keys))

    def send(self) -> None:
        if busy := self._first_busy():
            why = ", which ends once the tasks on the nodes that it gives up have" if is_shrinking(busy) else ""
            raise TryLater(f"{self._status_text(busy)}{why}, and cannot be reconfigured yet")
        wrong = [one for one in self._reconfigured_targets if self._keys_not_in_effect(one)]
        self._send_configurations(wrong)
        for group_or_fleet in (one.group_or_fleet for one in wrong if is_shrinking(one.group_or_fleet)):
            self._run.add_user_notice(
                _RECONFIGURATION_QUEUED.of(group_or_fleet["Id"]),
                f"{self._status_text(group_or_fleet)}: EMR reconfigures it once it has drained.",
            )

    def pending_wait(self) -> PollAgain | None:
        busy = self._first_busy() if self._seconds_since_sent is not None else None
        return PollAgain(self._status_text(busy)) if busy else None

    def for_new_group_or_fleet(self) -> Sequence[Configuration]:
        """Return the configurations to send for a new group or fleet, beyond those of the cluster's launch."""
        inherits = unmask(self._launched_with, self._declared_configurations) == self._declared_configurations
        return [] if inherits and not self._reconfigures_in_place else self._declaration.configurations

    def refusal_of_new_type(self, name: str) -> str | None:
        if self._reconfigures_in_place or self._run.rolling_back or not self.for_new_group_or_fleet():
            return None
        return (
            f"{name} would lack the configurations, which this cluster was not launched with. Set "
            "reconfigure_in_place=True, so that the fleet gets them."
        )

    @abstractmethod
    def _declared_groups_or_fleets(self) -> list[Description]:
        """Return the descriptions of the instance groups or fleets that the stack declares."""

    @abstractmethod
    def _targets_in(self, group_or_fleet: Description) -> Iterator[ConfigurationTarget]: ...

    @abstractmethod
    def _has_failed(self, target: ConfigurationTarget) -> bool:
        """Whether a group or fleet has finished reconfiguring without the configurations that this request sent."""

    @abstractmethod
    def _send_configurations(self, targets: Sequence[ConfigurationTarget]) -> None: ...

    @cached_property
    def _all_targets(self) -> list[ConfigurationTarget]:
        return [
            target
            for group_or_fleet in self._declared_groups_or_fleets()
            for target in self._targets_in(group_or_fleet)
        ]

    @cached_property
    def _reconfigured_targets(self) -> list[ConfigurationTarget]:
        return [one for one in self._all_targets if self._reconfigures_in_place or one.own_configuration_keys]

    @cached_property
    def _awaited_targets(self) -> list[ConfigurationTarget]:
        """The targets to wait for.

        A shrink can outlast the deploy, so a rollback does not wait for a shrinking target.
        """

        def can_skip_waiting(group_or_fleet: Description) -> bool:
            return is_shrinking(group_or_fleet) and (
                self._run.rolling_back
                or (self._seconds_since_sent is not None and not _has_unapplied_configurations(group_or_fleet))
            )

        return [one for one in self._reconfigured_targets if not can_skip_waiting(one.group_or_fleet)]

    @cached_property
    def _seconds_since_sent(self) -> float | None:
        paths = [_CONFIGURATIONS_FIELD.name, *(one.change.path for one in self._reconfigured_targets)]
        return min(
            (age for path in paths if (age := self._run.seconds_since_change_sent(path)) is not None), default=None
        )

    def _build_target(
        self, group_or_fleet: Description, described: Description, field: Field[Any], name: str, records: Sequence[Any]
    ) -> ConfigurationTarget:
        """Build a target. `records` has the group or instance type, or None, from each declaration in the request."""
        now, *earlier = [record.configurations if record else None for record in records]
        own = now or []
        own_before = earlier[0] if self._previous and earlier[0] is not None else own
        return ConfigurationTarget(
            group_or_fleet,
            described,
            Change.of(field, None, own, f"{name}.configurations".lstrip("."), secret=True),
            {key for one in (own, *earlier) for key in flatten(one or ())},
            self._declared_configurations | flatten(own),
            flatten((self._previous or self._declaration).configurations) | flatten(own_before),
        )

    def _configuration_changes(self) -> Iterator[Change]:
        of_the_cluster: set[ConfigurationKey] = set()
        for target in self._reconfigured_targets if self._seconds_since_sent is None else self._awaited_targets:
            keys = self._keys_not_in_effect(target)
            if self._reconfigures_in_place:
                of_the_cluster |= keys - target.own_configuration_keys
                keys &= target.own_configuration_keys
            if keys:
                yield target.change.with_differing_keys(_display_keys(keys))
        if of_the_cluster:
            yield Change.of(
                _CONFIGURATIONS_FIELD, None, self._declaration.configurations, keys=_display_keys(of_the_cluster)
            )

    def _keys_not_in_effect(self, target: ConfigurationTarget) -> set[ConfigurationKey]:
        return self._differing_keys(target)

    def _differing_keys(
        self, target: ConfigurationTarget, member: str = "Configurations", *, as_before: bool = False
    ) -> set[ConfigurationKey]:
        # A value that EMR masks is assumed to equal the value that was last sent.
        sent = target.before if as_before or self._seconds_since_sent is None else target.wanted
        return _differing_keys(
            unmask(self._launched_with | flatten(from_api(target.described, member)), sent), target.wanted
        )

    def _configurations_to_send(self, target: ConfigurationTarget) -> list[Any]:
        return to_api(merge_configurations(self.for_new_group_or_fleet(), target.change.desired))

    def _first_busy(self, states: Sequence[str] = _BUSY_STATES) -> Description | None:
        return next(
            (one.group_or_fleet for one in self._awaited_targets if one.group_or_fleet["Status"]["State"] in states),
            None,
        )

    def _first_failed(self) -> Description | None:
        if self._seconds_since_sent is None or self._seconds_since_sent < MAX_READ_LAG_SECONDS:
            return None
        return next((one.group_or_fleet for one in self._awaited_targets if self._has_failed(one)), None)

    def _status_text(self, group_or_fleet: Description) -> str:
        return f"{name_or_id(group_or_fleet)} of {self._details.live.name} is {group_or_fleet['Status']['State']}"


class GroupReconfiguration(Reconfiguration):
    def _declared_groups_or_fleets(self) -> list[Description]:
        return [
            one
            for one in self._details.groups
            if self._declaration.group(one["InstanceGroupType"], one.get("Name", ""))
        ]

    def _targets_in(self, group_or_fleet: Description) -> Iterator[ConfigurationTarget]:
        role = group_or_fleet.get("InstanceGroupType", "MASTER")
        name = group_or_fleet.get("Name", "") if role == "TASK" else ""
        records = [one.group(role, name) for one in self._run.request.declarations]
        yield self._build_target(group_or_fleet, group_or_fleet, GROUP_FIELDS[role], name, records)

    def _keys_not_in_effect(self, target: ConfigurationTarget) -> set[ConfigurationKey]:
        # A group's requested configurations are in effect only after EMR has applied their version.
        return self._differing_keys(target) | (
            self._differing_keys(target, _LAST_APPLIED_MEMBER)
            if _has_unapplied_configurations(target.group_or_fleet)
            else set()
        )

    def _has_failed(self, target: ConfigurationTarget) -> bool:
        # In the last applied version, a masked value is assumed to be the value from the previous declaration.
        return _has_unapplied_configurations(target.group_or_fleet) and bool(
            self._differing_keys(target) or self._differing_keys(target, _LAST_APPLIED_MEMBER, as_before=True)
        )

    def _send_configurations(self, targets: Sequence[ConfigurationTarget]) -> None:
        self._emr.modify_instance_groups(
            ClusterId=self._details.live.id,
            InstanceGroups=[
                {
                    "InstanceGroupId": one.group_or_fleet["Id"],
                    "ReconfigurationType": "OVERWRITE",
                    "Configurations": self._configurations_to_send(one),
                }
                for one in targets
            ],
        )


class FleetReconfiguration(Reconfiguration):
    """Reconfigures instance fleets. Fleets have no configuration versions, so only their state shows the progress."""

    def pending_wait(self) -> PollAgain | None:
        # Wait for any reconfiguration, even one that a crashed invocation started, because EMR may still revert it.
        if fleet := self._first_busy(["RECONFIGURING"]):
            return PollAgain(self._status_text(fleet))
        if self._seconds_since_sent is not None and self._seconds_since_sent < MAX_READ_LAG_SECONDS:
            return PollAgain(f"waiting for EMR to reconfigure {self._details.live.name}")
        return super().pending_wait()

    def _declared_groups_or_fleets(self) -> list[Description]:
        return [one for role, one in self._details.fleets.items() if role != "TASK" or self._declaration.task_fleet]

    def _targets_in(self, group_or_fleet: Description) -> Iterator[ConfigurationTarget]:
        role = group_or_fleet["InstanceFleetType"]
        fleets = [one.fleets.get(role) for one in self._run.request.declarations]
        for described in group_or_fleet["InstanceTypeSpecifications"]:
            name = described["InstanceType"]
            records = [
                fleet and next((one for one in fleet.types if one.instance_type == name), None) for fleet in fleets
            ]
            yield self._build_target(group_or_fleet, described, FLEET_FIELDS[role], name, records)

    def _has_failed(self, target: ConfigurationTarget) -> bool:
        # SUSPENDED means a failed reconfiguration, except on a task fleet, where it can mean a lack of Spot capacity.
        is_stuck = (
            target.group_or_fleet["Status"]["State"] in SUSPENDED_STATES
            and target.group_or_fleet["InstanceFleetType"] != "TASK"
        )
        return is_stuck or bool(self._keys_not_in_effect(target))

    def _send_configurations(self, targets: Sequence[ConfigurationTarget]) -> None:
        for fleet in {one.group_or_fleet["Id"]: one.group_or_fleet for one in targets}.values():
            # Every instance type is sent with all its live settings, because EMR resets omitted settings.
            configs = {name: fleet_types.to_api(one) for name, one in fleet_types.read(fleet, self._details).items()}
            for target in (one for one in self._reconfigured_targets if one.group_or_fleet is fleet):
                # EMR ignores an empty list of configurations, so each old classification is sent with no properties.
                emptied = [
                    {"Classification": one.classification, "Properties": {}} for one in from_api(target.described)
                ]
                configs[target.described["InstanceType"]] |= without_empty_params(
                    Configurations=self._configurations_to_send(target) or emptied
                )
            change: Any = {"InstanceFleetId": fleet["Id"], "InstanceTypeConfigs": list(configs.values())}
            self._emr.modify_instance_fleet(ClusterId=self._details.live.id, InstanceFleet=change)
            self._run.add_user_notice(
                _SERVICES_MAY_RESTART.of(fleet["Id"]), f"Reconfiguring {name_or_id(fleet)} may restart its services."
            )


def _differing_keys(one: FlatConfigurations, other: FlatConfigurations) -> set[ConfigurationKey]:
    return {key for key in one | other if one.get(key) != other.get(key)}


def _display_keys(keys: Iterable[ConfigurationKey]) -> tuple[str, ...]:
    return tuple(sorted("/".join(key) for key in keys))


def _has_unapplied_configurations(group: Description) -> bool:
    return bool(group.get("ConfigurationsVersion", 0) > group.get("LastSuccessfullyAppliedConfigurationsVersion", 0))


def _refused_change(why: str) -> Change:
    return Change.of(_CONFIGURATIONS_FIELD, None, None, refusal=why)
