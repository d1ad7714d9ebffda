"""Resizes, adds, empties and reconfigures the instance groups or fleets of a running cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..engine.changes import Change, about
from ..engine.outcomes import Refused, TryLater, Wait
from ..engine.run import Run
from ..engine.schema import Values, is_known
from . import launch
from .configurations import flatten, from_api, to_api, unmask
from .read_back import Described, Details, read_fleet, volumes
from .spec import fleet_shape

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

SPOT_PATIENCE = launch.SPOT_TIMEOUT_MINUTES * 60
"""Spot task capacity is not promised, so a deploy waits only this long for it."""
_FLEET_PROPS = {"core_fleet": "CORE", "task_fleet": "TASK"}
_TARGETS = ("on_demand_capacity", "spot_capacity")


class Capacity:
    def __init__(self, run: Run, emr: EMRClient, details: Details) -> None:
        self._run, self._emr, self._details = run, emr, details
        self._cluster_id = details.live.id
        self._desired, self._previous = run.request.values, run.request.previous

    def diff(self) -> Iterator[Change]:
        if self._details.has_fleets:
            yield from self._diff_fleets()
            return
        if core := self._details.group("CORE"):
            before = self._previous and self._previous["core_instance_count"]
            yield from self._resize(
                "core_instance_count",
                None,
                core["RequestedInstanceCount"],
                self._desired["core_instance_count"],
                before,
            )
        yield from self._diff_task_groups()
        yield from self._diff_configurations()

    def sync(self, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        resizes = about(changes, "core_instance_count", "task_groups")
        for change in resizes:
            self._sync_group(change)
            yield [change]
        for change in about(changes, *_FLEET_PROPS):
            self._sync_fleet(change)
            yield [change]
        # EMR does not reconfigure a group while it resizes one.
        if (covered := about(changes, "configurations")) and not resizes:
            self._reconfigure()
            yield covered

    def catching_up(self) -> Wait | None:
        """Waits only for what this request changed. A step that died may have changed anything."""
        memo = self._run.memo
        changed = {identity.rpartition("#")[0] for identity in memo.applied}
        everything = memo.unsure or "configurations" in changed
        for path, node, wanted, running, is_spot in self._nodes():
            if not everything and path not in changed:
                continue
            state = node["Status"]["State"]
            status = f"{node.get('Name') or path} of {self._details.live.name} is {state} with {running} of {wanted}"
            if is_spot and self._run.now - memo.started > SPOT_PATIENCE:
                continue
            if state in ("SUSPENDED", "ARRESTED") and not is_spot:
                reason = node["Status"].get("StateChangeReason", {})
                raise Refused(
                    f"{status} ({reason.get('Code', 'no code')}: {reason.get('Message', 'no message')}). Check EC2 "
                    "quotas, the subnet's free addresses and the bootstrap actions, or ask for another size."
                )
            # Weights can overshoot a fleet's target, and managed scaling moves on at once.
            reached = running >= wanted if self._details.has_fleets else running == wanted
            if state != "RUNNING" or not (reached or self._desired["managed_scaling"]):
                return Wait(status)
        return None

    def _nodes(self) -> Iterator[tuple[str, Described, int, int, bool]]:
        for group in self._details.groups:
            role = group["InstanceGroupType"]
            path = {"MASTER": "primary", "CORE": "core_instance_count"}.get(role, f"task_groups.{group.get('Name')}")
            is_spot = role == "TASK" and group.get("Market") == "SPOT"
            yield path, group, group["RequestedInstanceCount"], group.get("RunningInstanceCount", 0), is_spot
        for path, role in _FLEET_PROPS.items():
            if fleet := self._details.fleets.get(role):
                wanted = fleet.get("TargetOnDemandCapacity", 0) + fleet.get("TargetSpotCapacity", 0)
                running = fleet.get("ProvisionedOnDemandCapacity", 0) + fleet.get("ProvisionedSpotCapacity", 0)
                yield path, fleet, wanted, running, role == "TASK" and bool(fleet.get("TargetSpotCapacity"))

    def _resize(self, prop: str, key: str | None, live: Any, wanted: Any, before: Any) -> Iterator[Change]:
        """Under managed scaling the size is EMR's, and is only set when its declaration changes."""
        scaled = bool(self._desired["managed_scaling"])
        if live != wanted and (not scaled or (self._previous is not None and before != wanted)):
            yield Change(prop, live, wanted, key, verify=not scaled)

    def _diff_task_groups(self) -> Iterator[Change]:
        wanted = _by_name(self._desired)
        before = _by_name(self._previous) if self._previous else {}
        # Groups that we never declared are someone else's. EMR cannot delete a group, so a removed one is emptied.
        for name in {**before, **wanted}:
            live, count = self._details.group("TASK", name), wanted[name]["instance_count"] if name in wanted else 0
            if live is None:
                yield from [Change("task_groups", None, count, name)] if count else []
            elif name in wanted and (field := _reshaped(live, wanted[name], before.get(name))):
                fix = f"its {field} is fixed. Give the group a new name: this one is then emptied, and a new one added."
                yield Change("task_groups", "as launched", f"another {field}", name, refusal=fix)
            else:
                count_before = before.get(name, {}).get("instance_count", 0)
                yield from self._resize("task_groups", name, live["RequestedInstanceCount"], count, count_before)

    def _diff_fleets(self) -> Iterator[Change]:
        for prop, role in _FLEET_PROPS.items():
            wanted, before = self._desired[prop], self._previous[prop] if self._previous else None
            if role not in self._details.fleets:
                yield from [Change(prop, None, _targets(wanted))] if wanted and launch.has_capacity(wanted) else []
                continue
            live = read_fleet(self._details.fleets[role], wanted)
            lost_volumes = (
                wanted
                and before
                and _lost_volumes(self._details.fleets[role]["InstanceTypeSpecifications"][0], wanted, before)
            )
            if (
                role == "TASK"
                and wanted
                and is_known(wanted)
                and (lost_volumes or fleet_shape(live) != fleet_shape(wanted))
            ):
                fix = "its instance types and volumes are fixed. Keep them, or replace the cluster under a new name."
                yield Change(prop, fleet_shape(live), fleet_shape(wanted), refusal=fix)
            elif wanted or before:
                yield from self._resize(prop, None, _targets(live), _targets(wanted), _targets(before))

    def _diff_configurations(self) -> Iterator[Change]:
        # The rollback of a deploy that switched reconfiguring on must undo what that deploy did.
        undoing = self._run.memo.rolling_back and self._previous and self._previous["reconfigure_in_place"]
        if not (self._desired["reconfigure_in_place"] or undoing):
            return
        wanted = flatten(self._desired["configurations"])
        if kept := sorted(set(self._launched_with) - set(wanted)):
            fix = (
                f"EMR cannot remove {'/'.join(kept[0])}, which the cluster was launched with. Give it another value, "
                "or turn reconfigure_in_place off to replace the cluster."
            )
            yield Change("configurations", None, None, secret=True, refusal=fix)
        elif self._misconfigured():
            yield Change("configurations", None, self._desired["configurations"], secret=True)

    @property
    def _launched_with(self) -> Any:
        return flatten(from_api(self._details.live.described.get("Configurations", [])))

    def _misconfigured(self) -> list[Described]:
        wanted = flatten(self._desired["configurations"])
        sent = any(identity.startswith("configurations#") for identity in self._run.memo.applied)
        last_declared = flatten(self._previous["configurations"]) if self._previous and not sent else wanted
        names = {*_by_name(self._desired)}
        return [
            group
            for group in self._details.groups
            if (group["InstanceGroupType"] != "TASK" or group.get("Name") in names)
            and unmask(self._launched_with | flatten(from_api(group.get("Configurations", []))), last_declared)
            != wanted
        ]

    def _reconfigure(self) -> None:
        for group in self._details.groups:
            if (state := group["Status"]["State"]) in ("PROVISIONING", "BOOTSTRAPPING", "RESIZING", "RECONFIGURING"):
                raise TryLater(f"{group.get('Name')} is {state}, and cannot be reconfigured yet")
        configurations = to_api(self._desired["configurations"])
        self._emr.modify_instance_groups(
            ClusterId=self._cluster_id,
            InstanceGroups=[
                {"InstanceGroupId": group["Id"], "ReconfigurationType": "OVERWRITE", "Configurations": configurations}
                for group in self._misconfigured()
            ],
        )

    def _sync_group(self, change: Change) -> None:
        name = str(change.key)
        if live := self._details.group("TASK" if change.key else "CORE", name):
            resize: Any = {"InstanceGroupId": live["Id"], "InstanceCount": change.desired}
            self._emr.modify_instance_groups(ClusterId=self._cluster_id, InstanceGroups=[resize])
            return
        inherited = self._launched_with.keys() == flatten(self._desired["configurations"]).keys()
        own = [] if inherited and not self._desired["reconfigure_in_place"] else self._desired["configurations"]
        config = launch.group_config({"role": "TASK", **_by_name(self._desired)[name]}, own)
        self._emr.add_instance_groups(JobFlowId=self._cluster_id, InstanceGroups=[config])

    def _sync_fleet(self, change: Change) -> None:
        role = _FLEET_PROPS[change.prop]
        if role not in self._details.fleets:
            config = launch.fleet_config(role, self._desired[change.prop])
            self._emr.add_instance_fleet(ClusterId=self._cluster_id, InstanceFleet=config)
            return
        # Both targets, always: EMR does not keep one that is left out.
        self._emr.modify_instance_fleet(
            ClusterId=self._cluster_id,
            InstanceFleet={
                "InstanceFleetId": self._details.fleets[role]["Id"],
                "TargetOnDemandCapacity": change.desired["on_demand_capacity"],
                "TargetSpotCapacity": change.desired["spot_capacity"],
            },
        )


def _by_name(values: Values) -> dict[str, Values]:
    return {group["name"]: group for group in values["task_groups"]}


def _targets(fleet: Values | None) -> Values:
    return {target: fleet[target] if fleet else 0 for target in _TARGETS}


def _reshaped(live: Described, wanted: Values, before: Values | None) -> str | None:
    """The field, if any, in which a task group is declared otherwise than it was launched."""
    if not is_known(wanted):
        return None
    if live["InstanceType"] != wanted["instance_type"]:
        return "instance_type"
    if (live.get("Market") == "SPOT") != wanted["spot"]:
        return "spot"
    other_volumes = wanted["volumes"] and volumes(live, wanted["volumes"]) != wanted["volumes"]
    return "volumes" if other_volumes or (before and _lost_volumes(live, wanted, before)) else None


def _lost_volumes(node: Described, wanted: Values, before: Values) -> bool:
    """No declared volumes normally means EMR's own, whatever they are. But these were ours."""
    return bool(before["volumes"] and not wanted["volumes"] and volumes(node, before["volumes"]) == before["volumes"])
