"""Validates the combinations of fields that EMR would reject, often only minutes into a launch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....model.unknown import is_fully_resolved
from .fleets import InstanceFleet
from .groups import InstanceGroup
from .launch_rules import LAUNCH_VALIDATION_RULES
from .node_rules import NODE_VALIDATION_RULES
from .records import ManagedScaling
from .releases import check_minimum_emr_release, parse_release_label
from .volumes import check_ebs_volume_limits


def check_release_supports_idle_timeout(release_label: str, idle_timeout: int | None) -> Iterator[str]:
    if idle_timeout:
        yield from check_minimum_emr_release(release_label, "idle_timeout", "5.30.0", "6.1.0")


def check_release_supports_step_concurrency(release_label: str, step_concurrency_level: int) -> Iterator[str]:
    if step_concurrency_level > 1:
        yield from check_minimum_emr_release(
            release_label, f"step_concurrency_level {step_concurrency_level}", "5.28.0"
        )


def check_release_supports_node_options(
    release_label: str,
    custom_ami_id: str | None,
    managed_scaling: ManagedScaling | None,
    reconfigure_in_place: bool,
    primary_fleet: InstanceFleet | None,
) -> Iterator[str]:
    if custom_ami_id:
        yield from check_minimum_emr_release(release_label, "custom_ami_id", "5.7.0")
    if managed_scaling:
        yield from check_minimum_emr_release(release_label, "managed_scaling", "5.30.0", "6.1.0")
    if reconfigure_in_place:
        yield from check_minimum_emr_release(release_label, "reconfigure_in_place", "5.21.0")
    if primary_fleet:
        # Instance fleets are older than emr-5.12.1, but the allocation strategies that the provider sends are not.
        yield from check_minimum_emr_release(release_label, "primary_fleet", "5.12.1")


def check_primary_instance_count(
    primary_instance_count: int, keep_alive: bool, subnets: Sequence[str]
) -> Iterator[str]:
    if primary_instance_count == 2:
        yield "primary_instance_count is 2, but must be 1 or 3"
    if primary_instance_count == 3:
        if not keep_alive:
            yield "keep_alive is False, but a cluster with three primary nodes never ends by itself: use one"
        if not subnets:
            yield "primary_instance_count is 3, which needs a subnet: pass vpc"


def check_release_supports_high_availability(
    release_label: str, primary_instance_count: int, primary_fleet: InstanceFleet | None, reconfigure_in_place: bool
) -> Iterator[str]:
    if primary_instance_count != 3:
        return
    if primary_fleet:
        major, minor, _ = parse_release_label(release_label)
        # In emr-6.8 to emr-6.11, only the .1 patch releases support three primary nodes in a fleet.
        first_releases = (f"6.{minor}.1",) if (6, 8) <= (major, minor) <= (6, 11) else ("5.36.1", "6.8.1")
        yield from check_minimum_emr_release(
            release_label, "primary_instance_count 3 with primary_fleet", *first_releases
        )
    yield from check_minimum_emr_release(release_label, "primary_instance_count 3", "5.23.0")
    if reconfigure_in_place:
        yield from check_minimum_emr_release(release_label, "reconfigure_in_place with three primary nodes", "5.27.0")


def check_primary_fleet_capacity(primary_fleet: InstanceFleet | None) -> Iterator[str]:
    if not primary_fleet or not is_fully_resolved(primary_fleet):
        return
    if primary_fleet.spot_capacity == 3:
        yield "primary_fleet has spot_capacity 3, but three primary nodes run on demand only: use on_demand_capacity"
    for one in primary_fleet.instance_types:
        if one.weight != 1:
            yield f"primary_fleet gives {one.instance_type} the weight {one.weight}, but each must count for 1"


def check_fleets_and_groups_not_mixed(
    primary_fleet: InstanceFleet | None,
    core_fleet: InstanceFleet | None,
    task_fleet: InstanceFleet | None,
    task_groups: Sequence[InstanceGroup],
    subnets: Sequence[str],
) -> Iterator[str]:
    if not primary_fleet:
        if core_fleet or task_fleet:
            yield "core_fleet and task_fleet need a primary_fleet: EMR cannot mix instance fleets with instance groups"
        if len(subnets) > 1:
            yield f"vpc_subnets selects {len(subnets)} subnets, but instance groups launch in one"
        return
    if task_groups:
        yield "task_groups is given with primary_fleet, but EMR cannot mix groups with fleets: use task_fleet"
    if task_fleet and not core_fleet:
        yield "task_fleet needs a core_fleet"
    if core_fleet and not (core_fleet.on_demand_capacity or core_fleet.spot_capacity):
        yield "core_fleet has no capacity, but needs on_demand_capacity or spot_capacity above 0"


def check_task_instance_groups(task_groups: Sequence[InstanceGroup], core_instance_count: int) -> Iterator[str]:
    names = [group.name for group in task_groups if is_fully_resolved(group.name)]
    for name in names:
        if names.count(name) > 1:
            yield f"task_groups has two named {name!r}, but each needs a name of its own"
    if task_groups and not core_instance_count:
        yield "task_groups is given with core_instance_count 0, but task nodes need at least one core node"


def check_managed_scaling_limits(
    managed_scaling: ManagedScaling | None,
    core_instance_count: int,
    primary_fleet: InstanceFleet | None,
    core_fleet: InstanceFleet | None,
) -> Iterator[str]:
    if not managed_scaling or not is_fully_resolved(managed_scaling):
        return
    if not (core_fleet if primary_fleet else core_instance_count):
        yield "managed_scaling is given for a cluster with no core nodes, which EMR cannot scale: add some"
    maximum = managed_scaling.max_capacity
    for limit in ("min_capacity", "max_on_demand_capacity", "max_core_capacity"):
        if (managed_scaling[limit] or 0) > maximum:
            yield f"managed_scaling.{limit} is {managed_scaling[limit]}, but must be at most max_capacity, {maximum}"


def check_core_nodes_fit_on_demand_limit(
    managed_scaling: ManagedScaling | None, core_spot: bool, primary_fleet: InstanceFleet | None
) -> Iterator[str]:
    if managed_scaling and is_fully_resolved(managed_scaling) and not (core_spot or primary_fleet):
        core, on_demand = managed_scaling.max_core_capacity, managed_scaling.max_on_demand_capacity
        if core is not None and on_demand is not None and core > on_demand:
            yield (
                f"managed_scaling.max_core_capacity is {core}, but with on-demand core nodes must be at most "
                f"max_on_demand_capacity, {on_demand}"
            )


def check_managed_security_groups(
    primary_security_group: str | None, core_security_group: str | None, service_access_security_group: str | None
) -> Iterator[str]:
    if bool(primary_security_group) != bool(core_security_group) or (
        service_access_security_group and not primary_security_group
    ):
        yield "primary_security_group and core_security_group must be given together, also for a service-access group"


VALIDATION_RULES = (
    check_release_supports_high_availability,
    check_primary_instance_count,
    check_primary_fleet_capacity,
    check_fleets_and_groups_not_mixed,
    check_task_instance_groups,
    check_managed_scaling_limits,
    check_core_nodes_fit_on_demand_limit,
    check_managed_security_groups,
    check_release_supports_idle_timeout,
    check_release_supports_step_concurrency,
    check_release_supports_node_options,
    check_ebs_volume_limits,
    *NODE_VALIDATION_RULES,
    *LAUNCH_VALIDATION_RULES,
)
