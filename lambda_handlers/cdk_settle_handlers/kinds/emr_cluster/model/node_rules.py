"""Validates the combinations of instance group and fleet options that EMR would reject."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....model.unknown import is_fully_resolved
from .auto_scaling import AutoScalingPolicy
from .fleets import InstanceFleet
from .groups import InstanceGroup, InstanceGroupOptions
from .records import ManagedScaling
from .releases import check_minimum_emr_release

_FLEET_LAUNCH_AND_RESIZE_FIELDS = [
    f"{market}{when}_specification" for market in ("spot", "on_demand") for when in ("", "_resize")
]


def _instance_groups_by_prop_name(
    primary: InstanceGroupOptions, core: InstanceGroupOptions, tasks: Sequence[InstanceGroup]
) -> dict[str, InstanceGroupOptions]:
    groups = {"primary_group_options": primary, "core_group_options": core}
    return groups | {f"task_groups[{index}]": group for index, group in enumerate(tasks)}


def _instance_fleets_by_prop_name(*fleets: InstanceFleet | None) -> dict[str, InstanceFleet]:
    return {f"{role}_fleet": one for role, one in zip(("primary", "core", "task"), fleets, strict=True) if one}


def check_bid_price_requires_spot(
    primary_group_options: InstanceGroupOptions,
    core_group_options: InstanceGroupOptions,
    task_groups: Sequence[InstanceGroup],
    primary_spot: bool,
    core_spot: bool,
) -> Iterator[str]:
    markets = [("primary_spot", primary_spot), ("core_spot", core_spot), *(("spot", one.spot) for one in task_groups)]
    groups = _instance_groups_by_prop_name(primary_group_options, core_group_options, task_groups)
    for (place, group), (prop, is_spot) in zip(groups.items(), markets, strict=True):
        if group.bid_price and not is_spot:
            yield f"{place}.bid_price is {group.bid_price!r}, which needs {prop}=True"


def check_instance_group_options(
    primary_group_options: InstanceGroupOptions, core_group_options: InstanceGroupOptions, core_instance_count: int
) -> Iterator[str]:
    for option in ("auto_scaling_policy", "decommission_timeout"):
        if primary_group_options[option] is not None:
            yield f"primary_group_options.{option} is given, but the primary group never changes size: remove it"
    if core_group_options.without_defaults() and not core_instance_count:
        yield "core_group_options is given with core_instance_count 0: add core nodes, or remove the options"


def check_auto_scaling_policies(
    core_group_options: InstanceGroupOptions,
    task_groups: Sequence[InstanceGroup],
    managed_scaling: ManagedScaling | None,
    has_auto_scaling_role: bool,
) -> Iterator[str]:
    for place, group in _instance_groups_by_prop_name(InstanceGroupOptions(), core_group_options, task_groups).items():
        if not (policy := group.auto_scaling_policy):
            continue
        if managed_scaling:
            yield f"{place}.auto_scaling_policy is given with managed_scaling, but EMR takes only one: remove the other"
        if not has_auto_scaling_role:
            yield f"{place}.auto_scaling_policy is given, which needs an auto_scaling_role"
        if is_fully_resolved(policy):
            yield from (f"{place}.auto_scaling_policy{problem}" for problem in _scaling_policy_errors(policy))


def _scaling_policy_errors(policy: AutoScalingPolicy) -> Iterator[str]:
    if policy.min_capacity > policy.max_capacity:
        yield f".min_capacity is {policy.min_capacity}, but must be at most max_capacity, {policy.max_capacity}"
    names = [rule.name for rule in policy.rules]
    for rule in policy.rules:
        if names.count(rule.name) > 1:
            yield f" has two rules named {rule.name!r}, but each needs a name of its own"
        if rule.adjustment_type == "EXACT_CAPACITY" and rule.adjustment < 0:
            yield f": rule {rule.name!r} has the adjustment {rule.adjustment}, but EXACT_CAPACITY needs 0 or more"


def check_managed_scaling_options(
    managed_scaling: ManagedScaling | None, primary_fleet: InstanceFleet | None, release_label: str
) -> Iterator[str]:
    if not managed_scaling or not is_fully_resolved(managed_scaling):
        return
    units = ("InstanceFleetUnits",) if primary_fleet else ("Instances", "VCPU")
    if managed_scaling.unit_type not in (None, *units):
        nodes = "fleets" if primary_fleet else "groups"
        yield f"managed_scaling.unit_type is {managed_scaling.unit_type}, but for {nodes} must be {' or '.join(units)}"
    index, strategy = managed_scaling.utilization_performance_index, managed_scaling.scaling_strategy
    if index not in (None, 1, 25, 50, 75, 100):
        yield f"managed_scaling.utilization_performance_index is {index}, but must be 1, 25, 50, 75 or 100"
    if index and strategy == "DEFAULT":
        yield f"managed_scaling.utilization_performance_index is {index}, which needs scaling_strategy ADVANCED"
    if index or strategy == "ADVANCED":
        yield from check_minimum_emr_release(release_label, "managed_scaling with the ADVANCED strategy", "7.0.0")


def check_fleet_options(
    primary_fleet: InstanceFleet | None, core_fleet: InstanceFleet | None, task_fleet: InstanceFleet | None
) -> Iterator[str]:
    for place, fleet in _instance_fleets_by_prop_name(primary_fleet, core_fleet, task_fleet).items():
        names = [one.instance_type for one in fleet.instance_types_with_volumes]
        for one in fleet.instance_types_with_volumes:
            if is_fully_resolved(one.instance_type) and names.count(one.instance_type) > 1:
                yield f"{place}.instance_types has {one.instance_type} twice, with different settings: give it once"
            if one.bid_price and one.bid_price_as_percentage_of_on_demand_price:
                yield f"{place} gives {one.instance_type} a bid_price and a percentage, but EMR takes only one"
        for name in filter(fleet.get, _FLEET_LAUNCH_AND_RESIZE_FIELDS):
            if place == "primary_fleet" and "resize" in name:
                yield f"primary_fleet.{name} is given, but the primary fleet never changes size: remove it"
            strategy = fleet[name].allocation_strategy
            if str(strategy).endswith("prioritized") and all(
                one.priority is None for one in fleet.instance_types_with_volumes
            ):
                yield f"{place}.{name}.allocation_strategy is {strategy}, which needs a type with a priority: give one"


def check_custom_ami_settings(
    has_custom_ami_id: bool,
    repo_upgrade_on_boot: str | None,
    primary_group_options: InstanceGroupOptions,
    core_group_options: InstanceGroupOptions,
    task_groups: Sequence[InstanceGroup],
    primary_fleet: InstanceFleet | None,
    core_fleet: InstanceFleet | None,
    task_fleet: InstanceFleet | None,
) -> Iterator[str]:
    groups = _instance_groups_by_prop_name(primary_group_options, core_group_options, task_groups)
    places = [place for place, group in groups.items() if group.custom_ami_id]
    fleets = _instance_fleets_by_prop_name(primary_fleet, core_fleet, task_fleet)
    places += [
        place for place, fleet in fleets.items() if any(one.custom_ami_id for one in fleet.instance_types_with_volumes)
    ]
    if has_custom_ami_id and places:
        yield f"custom_ami_id is given both for the cluster and in {places[0]}: remove one of them"
    if repo_upgrade_on_boot and not (has_custom_ami_id or places):
        yield f"repo_upgrade_on_boot is {repo_upgrade_on_boot}, which needs a custom_ami_id: give one, or remove it"


NODE_VALIDATION_RULES = (
    check_bid_price_requires_spot,
    check_instance_group_options,
    check_auto_scaling_policies,
    check_managed_scaling_options,
    check_fleet_options,
    check_custom_ami_settings,
)
