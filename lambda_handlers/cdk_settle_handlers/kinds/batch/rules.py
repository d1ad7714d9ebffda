"""What Batch allows for each sort of environment, and the combinations of fields that it would reject."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...model.markers import Tags
from ...model.unknown import is_known

FARGATE, EC2, UNMANAGED = "FARGATE", "EC2", "UNMANAGED"
SPOT_STRATEGIES = ("SPOT_CAPACITY_OPTIMIZED", "SPOT_PRICE_CAPACITY_OPTIMIZED")
UPDATE_MINUTES = 30
NO_UPDATE_POLICY = (
    "but with a service_role or BEST_FIT, Batch never updates the instances in place: remove one or the other"
)


def is_own_role(service_role: str | None) -> bool:
    """Whether there is a role, and it is not Batch's service-linked one."""
    return bool(service_role) and "/aws-service-role/" not in str(service_role)


def has_fixed_instances(capacity: str, service_role: str | None, allocation_strategy: str | None) -> bool:
    """Batch changes the instances of an EC2 environment only under its service-linked role, and never for BEST_FIT."""
    return capacity == EC2 and (is_own_role(service_role) or allocation_strategy == "BEST_FIT")


def unmanaged_has_a_role(capacity: str, service_role: str | None) -> Iterator[str]:
    if capacity == UNMANAGED and not service_role:
        yield "service_role is missing, but Batch requires one for an unmanaged environment"


def network_fits(capacity: str, subnets: Sequence[str], security_groups: Sequence[str]) -> Iterator[str]:
    if capacity == FARGATE and len(subnets) > 16:
        yield f"vpc_subnets selects {len(subnets)} subnets, but Fargate allows at most 16"
    if capacity == FARGATE and len(security_groups) > 5:
        yield f"security_groups has {len(security_groups)} entries, but Fargate allows at most 5"


def minimum_is_below_maximum(min_vcpus: int, max_vcpus: int) -> Iterator[str]:
    if min_vcpus > max_vcpus:
        yield f"min_vcpus is {min_vcpus}, but must be at most max_vcpus, which is {max_vcpus}"


def strategy_fits_the_market(spot: bool, allocation_strategy: str | None, spot_bid_percentage: int) -> Iterator[str]:
    if allocation_strategy in SPOT_STRATEGIES and not spot:
        yield f"allocation_strategy is {allocation_strategy}, which needs spot=True; or use BEST_FIT_PROGRESSIVE"
    if allocation_strategy == "BEST_FIT" and spot:
        yield f"allocation_strategy is BEST_FIT, which with spot=True needs a Spot Fleet; use {SPOT_STRATEGIES[1]}"
    if spot_bid_percentage != 100 and not spot:
        yield f"spot_bid_percentage is {spot_bid_percentage}, which needs spot=True"


def instances_share_an_architecture(instance_types: Sequence[str]) -> Iterator[str]:
    def is_arm(name: str) -> bool:
        # Graviton families have a g after the generation: m6g, c7gn.
        return bool(re.match(r"a1\b|default_arm64|[a-z]+[0-9]+g", name))

    if len({is_arm(name) for name in instance_types if is_known(name)}) > 1:
        yield f"instance_types is {instance_types}, but must be all x86 or all ARM: use one environment for each"


def instance_tags_fit(instance_tags: Tags) -> Iterator[str]:
    if len(instance_tags) > 50:
        yield f"instance_tags has {len(instance_tags)} entries, but EC2 allows at most 50"


def update_policy_can_apply(
    capacity: str,
    service_role: str | None,
    allocation_strategy: str | None,
    terminate_on_update: bool,
    update_timeout: int,
) -> Iterator[str]:
    if has_fixed_instances(capacity, service_role, allocation_strategy):
        if terminate_on_update:
            yield f"terminate_on_update is True, {NO_UPDATE_POLICY}"
        if update_timeout != UPDATE_MINUTES:
            yield f"update_timeout is {update_timeout} minutes, {NO_UPDATE_POLICY}"


def restoring_needs_a_role(restore_service_role: bool, service_role: str | None) -> Iterator[str]:
    if restore_service_role and not is_own_role(service_role):
        yield "restore_service_role is True, which needs a service_role: the service-linked role is never restored"


RULES = (
    unmanaged_has_a_role,
    network_fits,
    minimum_is_below_maximum,
    strategy_fits_the_market,
    instances_share_an_architecture,
    instance_tags_fit,
    update_policy_can_apply,
    restoring_needs_a_role,
)
