"""Instance fleets: launches them, reads them back, and resizes, adds and empties those of a running cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...model import api
from ...model.changes import Change, about
from ...model.fields import Field
from ...model.types import Values
from ...model.unknown import is_known
from ...runtime.aws import given
from ...runtime.outcomes import Wait
from ...runtime.run import Run
from . import volumes
from .configurations import to_api
from .details import Described, Details, name_of
from .model import EmrClusterModel
from .reconfiguration import FleetReconfiguration
from .records import Configuration, InstanceFleet
from .sizing import SPOT_TIMEOUT_MINUTES, Pool, await_sizes, is_scaled, resize

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_ROLES = {EmrClusterModel.core_fleet: "CORE", EmrClusterModel.task_fleet: "TASK"}
_LAUNCH_SPECIFICATIONS = {
    "OnDemandSpecification": {"AllocationStrategy": "lowest-price"},
    "SpotSpecification": {
        "AllocationStrategy": "price-capacity-optimized",
        "TimeoutDurationMinutes": SPOT_TIMEOUT_MINUTES,
        "TimeoutAction": "SWITCH_TO_ON_DEMAND",
    },
}

FleetField = Field[InstanceFleet | None]


def at_launch(new: EmrClusterModel, configurations: Sequence[Configuration]) -> list[api.Request]:
    fleets = {"MASTER": new.primary_fleet, "CORE": new.core_fleet, "TASK": new.task_fleet}
    return [_config(role, fleet, configurations) for role, fleet in fleets.items() if fleet and fleet.capacity]


class Fleets:
    def __init__(self, run: Run[EmrClusterModel], emr: EMRClient, details: Details) -> None:
        self._run, self._emr, self._details = run, emr, details
        self._desired, self._previous = run.request.desired, run.request.previous
        self.reconfiguration = FleetReconfiguration(run, emr, details)

    def read_back(self) -> Values:
        """The create-only fields of the primary and core fleets."""
        found = self._details.fleets
        primary = _as_declared(found["MASTER"], self._desired.primary_fleet)
        return {
            "primary_fleet": primary,
            "primary_instance_count": primary.capacity,
            "core_fleet": _as_declared(found["CORE"], self._desired.core_fleet) if "CORE" in found else None,
            "configurations": self.reconfiguration.read_back(found["MASTER"]["InstanceTypeSpecifications"][0]),
        }

    def diff(self) -> Iterator[Change]:
        for field, live, wanted, before in self._declared():
            if live is None:
                # An empty fleet is of use only to managed scaling.
                if wanted and (wanted.capacity or is_scaled(self._run)):
                    yield Change.of(field, None, _targets(wanted))
            elif _ROLES[field] == "TASK" and wanted and (part := self._reshaped(live, wanted, before)):
                fix = f"Its running nodes would keep their {part}. Keep them, or replace the cluster under a new name."
                yield Change.of(field, "as launched", f"other {part}", refusal=fix)
            else:
                earlier = [_targets(one[field.name]) for one in self._run.request.earlier]
                yield from resize(self._run, _pool(field, live), _targets(wanted), earlier)
        yield from self.reconfiguration.diff()

    def sync(self, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        for field, live, wanted, _ in self._declared():
            if covered := about(changes, field):
                self._set_size(_ROLES[field], live, wanted or InstanceFleet())
                yield covered
        # EMR does not reconfigure a fleet while it resizes one.
        if (covered := about(changes, EmrClusterModel.configurations)) and not about(changes, *_ROLES):
            self.reconfiguration.send()
            yield covered

    def catching_up(self) -> Wait | None:
        pools = [_pool(field, live) for field, live, _, _ in self._declared() if live]
        return await_sizes(self._run, self._details.live.name, pools) or self.reconfiguration.catching_up()

    def additions(self) -> Iterator[str]:
        fleet = self._details.fleets.get("TASK")
        if (
            fleet
            and not self._was_ever_declared(EmrClusterModel.task_fleet)
            and api.read(InstanceFleet, fleet).capacity
        ):
            yield f"the task fleet {name_of(fleet)}"

    def _declared(self) -> Iterator[tuple[FleetField, Described | None, InstanceFleet | None, InstanceFleet | None]]:
        """Each fleet as it is, is wanted and was declared before. One that we never declared is someone else's."""
        for field, role in _ROLES.items():
            wanted, before = self._desired[field.name], self._previous[field.name] if self._previous else None
            if self._was_ever_declared(field):
                yield field, self._details.fleets.get(role), wanted, before

    def _was_ever_declared(self, field: FleetField) -> bool:
        return any(one[field.name] for one in self._run.request.declarations)

    def _reshaped(self, described: Described, wanted: InstanceFleet, before: InstanceFleet | None) -> str | None:
        if self._run.rolling_back or not is_known(wanted):
            return None
        live = api.read(InstanceFleet, described)
        if live.instance_types != wanted.instance_types:
            return "instance_types"
        return "volumes" if volumes.are_other(live.volumes, wanted.volumes, before.volumes if before else ()) else None

    def _set_size(self, role: str, live: Described | None, wanted: InstanceFleet) -> None:
        cluster_id = self._details.live.id
        if live is None:
            config = _config(role, wanted, self.reconfiguration.for_new_pool())
            self._emr.add_instance_fleet(ClusterId=cluster_id, InstanceFleet=config)
            return
        # Both targets, always: EMR does not keep one that is left out.
        self._emr.modify_instance_fleet(
            ClusterId=cluster_id,
            InstanceFleet={
                "InstanceFleetId": live["Id"],
                "TargetOnDemandCapacity": wanted.on_demand_capacity,
                "TargetSpotCapacity": wanted.spot_capacity,
            },
        )


def _config(role: str, fleet: InstanceFleet, configurations: Sequence[Configuration]) -> api.Request:
    config = api.create_request(fleet)
    ebs = given(EbsBlockDeviceConfigs=[api.create_request(volume) for volume in fleet.volumes])
    for instance_type in config["InstanceTypeConfigs"]:
        instance_type |= given(EbsConfiguration=ebs, Configurations=to_api(configurations))
    return config | {
        "Name": role.capitalize(),
        "InstanceFleetType": role,
        "LaunchSpecifications": _LAUNCH_SPECIFICATIONS,
    }


def _as_declared(described: Described, declared: InstanceFleet | None) -> InstanceFleet:
    by_type = sorted(described["InstanceTypeSpecifications"], key=lambda one: one["InstanceType"])
    fleet = api.read(InstanceFleet, {**described, "InstanceTypeSpecifications": by_type})
    # With none declared, a node has whatever EMR gives its instance type.
    wanted = declared.volumes if declared else ()
    return fleet.replace(volumes=volumes.as_declared(fleet.volumes, wanted) if wanted else [])


def _targets(fleet: InstanceFleet | None) -> Values:
    fleet = fleet or InstanceFleet()
    return {"on_demand_capacity": fleet.on_demand_capacity, "spot_capacity": fleet.spot_capacity}


def _pool(field: FleetField, described: Described) -> Pool:
    fleet = api.read(InstanceFleet, described)
    running = described.get("ProvisionedOnDemandCapacity", 0) + described.get("ProvisionedSpotCapacity", 0)
    return Pool(
        field=field,
        key=None,
        described=described,
        size=_targets(fleet),
        progress=f"{running} of {fleet.capacity}",
        is_filled=running >= fleet.capacity,  # Weights can overshoot a target.
        is_spot_task=_ROLES[field] == "TASK" and bool(fleet.spot_capacity),
    )
