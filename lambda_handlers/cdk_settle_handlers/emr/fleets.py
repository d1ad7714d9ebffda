"""Resizes, adds and empties the instance fleets of a running cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..engine.changes import Change, about
from ..engine.outcomes import Wait
from ..engine.run import Run
from ..engine.schema import Values, is_known
from . import launch
from .read_back import Described, Details, has_other_volumes, read_fleet
from .reconfiguration import FleetReconfiguration
from .sizing import Pool, await_sizes, is_scaled, resize

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_ROLES = {"core_fleet": "CORE", "task_fleet": "TASK"}


class Fleets:
    def __init__(self, run: Run, emr: EMRClient, details: Details) -> None:
        self._run, self._emr, self._details = run, emr, details
        self._desired, self._previous = run.request.values, run.request.previous
        self._reconfiguration = FleetReconfiguration(run, emr, details)

    def diff(self) -> Iterator[Change]:
        for prop, live, wanted, before in self._declared():
            if live is None:
                # An empty fleet is of use only to managed scaling.
                if wanted and (launch.has_capacity(wanted) or is_scaled(self._run)):
                    yield Change(prop, None, _targets(wanted))
            elif prop == "task_fleet" and wanted and (field := self._reshaped(live, wanted, before)):
                fix = f"Its running nodes would keep their {field}. Keep them, or replace the cluster under a new name."
                yield Change(prop, "as launched", f"other {field}", refusal=fix)
            else:
                yield from resize(self._run, _pool(prop, live), _targets(wanted), _targets(before))
        yield from self._reconfiguration.diff()

    def sync(self, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        cluster_id = self._details.live.id
        resizes = about(changes, *_ROLES)
        for change in resizes:
            role = _ROLES[change.prop]
            if live := self._details.fleets.get(role):
                # Both targets, always: EMR does not keep one that is left out.
                self._emr.modify_instance_fleet(
                    ClusterId=cluster_id,
                    InstanceFleet={
                        "InstanceFleetId": live["Id"],
                        "TargetOnDemandCapacity": change.desired["on_demand_capacity"],
                        "TargetSpotCapacity": change.desired["spot_capacity"],
                    },
                )
            else:
                config = launch.fleet_config(role, self._desired[change.prop], self._reconfiguration.for_new_pool())
                self._emr.add_instance_fleet(ClusterId=cluster_id, InstanceFleet=config)
            yield [change]
        # EMR does not reconfigure a fleet while it resizes one.
        if (covered := about(changes, "configurations")) and not resizes:
            self._reconfiguration.send()
            yield covered

    def catching_up(self) -> Wait | None:
        pools = [_pool(prop, live) for prop, live, _, _ in self._declared() if live]
        return await_sizes(self._run, self._details.live.name, pools) or self._reconfiguration.catching_up()

    def _declared(self) -> Iterator[tuple[str, Described | None, Values | None, Values | None]]:
        """Each fleet as it is, is wanted and was declared before. One that we never declared is someone else's."""
        for prop, role in _ROLES.items():
            wanted, before = self._desired[prop], self._previous[prop] if self._previous else None
            if wanted or before:
                yield prop, self._details.fleets.get(role), wanted, before

    def _reshaped(self, live: Described, wanted: Values, before: Values | None) -> str | None:
        if self._run.memo.rolling_back or not is_known(wanted):
            return None
        if read_fleet(live, wanted)["instance_types"] != wanted["instance_types"]:
            return "instance_types"
        return "volumes" if has_other_volumes(live["InstanceTypeSpecifications"][0], wanted, before) else None


def _targets(fleet: Values | None) -> Values:
    return {target: fleet[target] if fleet else 0 for target in ("on_demand_capacity", "spot_capacity")}


def _pool(prop: str, fleet: Described) -> Pool:
    targets = _targets(read_fleet(fleet, None))
    requested = sum(targets.values())
    running = fleet.get("ProvisionedOnDemandCapacity", 0) + fleet.get("ProvisionedSpotCapacity", 0)
    return Pool(
        prop=prop,
        key=None,
        described=fleet,
        size=targets,
        progress=f"{running} of {requested}",
        is_filled=running >= requested,  # Weights can overshoot a target.
        is_spot_task=prop == "task_fleet" and bool(targets["spot_capacity"]),
    )
