"""Instance fleets: launches them, reads them back, and changes, adds and empties those of a running cluster."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from ....model import api
from ....model.changes import Change
from ....model.types import Values
from ....model.undeclared import keep_undeclared, without_undeclared
from ....model.unknown import is_known
from ....runtime.journal_keys import NoticeKey
from ....runtime.outcomes import Wait
from ....runtime.run import Run
from ..model import volumes
from ..model.cluster import FLEET_FIELDS, EmrClusterModel
from ..model.configurations import merged
from ..model.fleets import InstanceFleet, OnDemandLaunch, SpotLaunch
from ..model.records import Configuration
from ..reading.details import Details, name_of
from . import fleet_types, hdfs
from .reconfiguration import FleetReconfiguration
from .sizing import Pool, Work, await_sizes, carry_out, is_scaled, resize

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_Edit = tuple[Change, Values]
"""A change, with the members of ModifyInstanceFleet that make it."""
_TYPES = InstanceFleet.instance_types.name
_OPTIONS = {
    "spot_resize_specification": "ResizeSpecifications",
    "on_demand_resize_specification": "ResizeSpecifications",
    "context": "Context",
}

_INSTANCE_TYPES_CHANGED = NoticeKey("types of {}")


def at_launch(new: EmrClusterModel, configurations: Sequence[Configuration]) -> list[api.Request]:
    return [_config(role, fleet, configurations) for role, fleet in new.fleets.items() if fleet.capacity]


class Fleets:
    def __init__(self, run: Run[EmrClusterModel], emr: EMRClient, details: Details) -> None:
        self._run, self._emr, self._details = run, emr, details
        self._declared = run.request.desired.fleets
        self.reconfiguration = FleetReconfiguration(run, emr, details)

    def read_back(self) -> Values:
        """The create-only fields of the primary and core fleets."""
        primary = self._as_declared("MASTER")
        return {
            "primary_fleet": primary,
            "primary_instance_count": primary.capacity,
            "core_fleet": self._as_declared("CORE") if "CORE" in self._details.fleets else None,
            "configurations": self.reconfiguration.read_back(self._details.fleets["MASTER"]),
        }

    def live_values(self, declaration: EmrClusterModel) -> Values:
        """The declared core and task fleets, each with its capacity, and its instance types if they are others."""
        values = {}
        for role, declared in declaration.fleets.items():
            if role != "MASTER" and (described := self._details.fleets.get(role)):
                types = fleet_types.read(described, self._details)
                is_retyped = types.keys() != {one.instance_type for one in declared.types}
                fleet = declared.replace(**_targets(api.read(InstanceFleet, described)))
                values[FLEET_FIELDS[role].name] = (
                    fleet.replace(instance_types=list(types.values())) if is_retyped else fleet
                )
        return values

    def diff(self) -> Iterator[Change]:
        yield from (change for change, _ in self._work())
        # A reconfiguration repeats the types as they read back, which would undo new ones that do not show yet.
        if not any(self._has_sent_types(role) and any(self._types(role)) for role in self._ours()):
            yield from self.reconfiguration.diff()

    def sync(self, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        return carry_out(self._work(), changes, self.reconfiguration)

    def catching_up(self) -> Wait | None:
        pools = [self._pool(role) for role in self._ours() if role in self._details.fleets and role != "MASTER"]
        return await_sizes(self._run, self._details.live.name, pools) or self.reconfiguration.catching_up()

    def additions(self) -> Iterator[str]:
        fleet = self._details.fleets.get("TASK")
        if fleet and "TASK" not in self._ours() and api.read(InstanceFleet, fleet).capacity:
            yield f"the task fleet {name_of(fleet)}"

    def _ours(self) -> list[str]:
        """A fleet that we never declared is someone else's."""
        return [role for role in FLEET_FIELDS if role in self._declared or self._earlier(role)]

    def _earlier(self, role: str) -> list[InstanceFleet]:
        return [one.fleets[role] for one in self._run.request.earlier if role in one.fleets]

    def _work(self) -> Iterator[Work]:
        for role in self._ours():
            field, wanted = FLEET_FIELDS[role], self._declared.get(role)
            if role not in self._details.fleets:
                # An empty fleet is of use only to managed scaling.
                if wanted and (wanted.capacity or is_scaled(self._run)):
                    yield Change.of(field, None, _targets(wanted)), partial(self._add, role, wanted)
            elif role == "TASK" and (part := self._fixed_part_that_differs(role)):
                fix = f"EMR cannot change a fleet's {part}. Keep it, or replace the cluster under a new name."
                yield Change.of(field, "as launched", f"another {part}", refusal=fix), lambda: None
            else:
                yield from self._change(role)

    def _change(self, role: str) -> Iterator[Work]:
        # One call, since a strategy may need the priorities that come or go with it.
        edits = [*self._options(role), *self._types(role)]
        send = cache(partial(self._modify, role, **{key: value for _, edit in edits for key, value in edit.items()}))
        yield from ((change, send) for change, _ in edits)
        if role == "MASTER":
            return
        wanted = self._declared.get(role) or InstanceFleet()
        earlier = [_targets(one.fleets.get(role)) for one in self._run.request.earlier]
        # Both targets, always: EMR does not keep one that is left out.
        targets = {"TargetOnDemandCapacity": wanted.on_demand_capacity, "TargetSpotCapacity": wanted.spot_capacity}
        for change in resize(self._run, self._pool(role), _targets(wanted), earlier):
            if role == "CORE" and change.last and not self._run.rolling_back:
                change = replace(change, refusal=self._hdfs_refusal(wanted))
            # New nodes should be of the new types, and start with their configurations.
            is_last = change.last or bool(edits) or self._has_sent_types(role)
            yield replace(change, last=is_last), partial(self._modify, role, **targets)

    def _hdfs_refusal(self, core: InstanceFleet) -> str | None:
        if not (is_known(core) and core.types):
            return None
        lightest = min(one.weight for fleet in (core, *self._earlier("CORE")) for one in fleet.types)
        own = (setting for one in core.types for setting in one.configurations)
        configured = [*self._run.request.desired.configurations, *own]
        return hdfs.shrink_refusal(self._details, math.ceil(core.capacity / max(lightest, 1)), configured)

    def _fixed_part_that_differs(self, role: str) -> str | None:
        declared = self._declared.get(role)
        if declared is None or self._run.rolling_back or not is_known(declared):
            return None
        live = api.read(InstanceFleet, self._details.fleets[role])
        wanted = keep_undeclared(declared, live, self._earlier(role))
        has, wants = (one.fixed_part(role).normalized() for one in (live, wanted))
        return next((name for name in has if has[name] != wants[name]), None)

    def _options(self, role: str) -> Iterator[_Edit]:
        if not (declared := self._declared.get(role)):
            return
        live = api.read(InstanceFleet, self._details.fleets[role])
        wanted = keep_undeclared(declared, live, self._earlier(role))
        config, as_declared = api.create_request(wanted), without_undeclared(live, declared)
        for name, member in _OPTIONS.items():
            normalize = live.fields[name].normalize
            if normalize(live[name]) != normalize(wanted[name]):
                # AWS does not say that these can be unset, so a reset is sent but not awaited.
                verify = normalize(as_declared[name]) != normalize(declared[name])
                change = Change.of(FLEET_FIELDS[role], live[name], wanted[name], name, verify=verify)
                yield change, {member: config.get(member, "")}

    def _types(self, role: str) -> Iterator[_Edit]:
        declared, described = self._declared.get(role), self._details.fleets.get(role)
        if role == "MASTER" or not (declared and described and is_known(declared)):
            return
        live = fleet_types.read(described, self._details)
        wanted = fleet_types.wanted(declared, live, self._earlier(role))
        # Some types read back as optimised whatever they were sent.
        has, wants = (fleet_types.meaning(one, ebs_optimized=not self._has_sent_types(role)) for one in (live, wanted))
        if has != wants:
            before, after = ([one.without_defaults() for one in types] for types in (has, wants))
            change = Change.of(FLEET_FIELDS[role], before, after, _TYPES, once=True)
            if added := wanted.keys() - live.keys():
                change = replace(change, refusal=self.reconfiguration.refusal_of_new_type(min(added)))
            yield change, {"InstanceTypeConfigs": [fleet_types.to_api(one) for one in wanted.values()]}

    def _has_sent_types(self, role: str) -> bool:
        return self._run.seconds_since_sent(f"{FLEET_FIELDS[role].name}.{_TYPES}") is not None

    def _add(self, role: str, fleet: InstanceFleet) -> None:
        # EMR makes no empty fleet. Managed scaling takes this node away again.
        fleet = fleet if fleet.capacity else fleet.replace(spot_capacity=1)
        config = _config(role, fleet, self.reconfiguration.for_new_pool())
        self._emr.add_instance_fleet(ClusterId=self._details.live.id, InstanceFleet=config)

    def _modify(self, role: str, **members: Any) -> None:
        change: Any = {"InstanceFleetId": self._details.fleets[role]["Id"], **members}
        self._emr.modify_instance_fleet(ClusterId=self._details.live.id, InstanceFleet=change)
        if "InstanceTypeConfigs" in members:
            fleet = name_of(self._details.fleets[role])
            self._run.notify(
                _INSTANCE_TYPES_CHANGED.of(role),
                f"The running nodes of {fleet} stay as they are; new ones get the changes.",
            )

    def _as_declared(self, role: str) -> InstanceFleet:
        described, declared = self._details.fleets[role], self._declared.get(role)
        wanted = {one.instance_type: one.volumes for one in declared.types} if declared else {}
        # With none declared, a node has whatever EMR gives its instance type.
        types = [
            one.replace(volumes=volumes.as_declared(one.volumes, wanted[name]) if wanted.get(name) else [])
            for name, one in fleet_types.read(described, self._details).items()
        ]
        return api.read(InstanceFleet, described).replace(instance_types=types)

    def _pool(self, role: str) -> Pool:
        described = self._details.fleets[role]
        fleet = api.read(InstanceFleet, described)
        return Pool(
            field=FLEET_FIELDS[role],
            key=None,
            described=described,
            size=_targets(fleet),
            requested=fleet.capacity,
            running=described.get("ProvisionedOnDemandCapacity", 0) + described.get("ProvisionedSpotCapacity", 0),
            is_spot_task=role == "TASK" and bool(fleet.spot_capacity),
            is_scaled=is_scaled(self._run),
        )


def _config(role: str, fleet: InstanceFleet, configurations: Sequence[Configuration]) -> api.Request:
    complete = fleet.replace(
        name=fleet.name or role.capitalize(),
        instance_types=[one.replace(configurations=merged(configurations, one.configurations)) for one in fleet.types],
        spot_specification=fleet.spot_specification or SpotLaunch(),
        on_demand_specification=fleet.on_demand_specification or OnDemandLaunch(),
    )
    return api.create_request(complete) | {"InstanceFleetType": role}


def _targets(fleet: InstanceFleet | None) -> Values:
    fleet = fleet or InstanceFleet()
    return {"on_demand_capacity": fleet.on_demand_capacity, "spot_capacity": fleet.spot_capacity}
