"""The properties of a Batch compute environment."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..engine.common import COMMON_PROPS, COMMON_RULES, TAGS
from ..engine.schema import Field, Flag, Record, Text, Values, Whole, is_known, one_of, set_of
from ..engine.spec import Prop, Sometimes, Spec, rule

FARGATE, EC2, UNMANAGED = "FARGATE", "EC2", "UNMANAGED"
NO_UPDATE_POLICY = (
    "but with a service_role or BEST_FIT, Batch never updates the instances in place: remove one or the other"
)
_VCPUS = 1_000_000
_UPDATE_MINUTES = 30
_SPOT_STRATEGIES = ("SPOT_CAPACITY_OPTIMIZED", "SPOT_PRICE_CAPACITY_OPTIMIZED")
_ROLE = Text(r"arn:[^:]+:iam::[0-9]+:role/.+", "the ARN of an IAM role")


def own_service_role(values: Values) -> Any:
    """The service role, unless it is Batch's service-linked one."""
    role = values["service_role"]
    return None if isinstance(role, str) and "/aws-service-role/" in role else role


def is_frozen(values: Values) -> bool:
    """Batch changes the instances of an EC2 environment only under its service-linked role, and never for BEST_FIT."""
    return values["capacity"] == EC2 and bool(own_service_role(values) or values["allocation_strategy"] == "BEST_FIT")


def _infrastructure(name: str) -> Sometimes:
    return Sometimes(
        "with a service_role or BEST_FIT",
        lambda values: (values[name] or None) if is_frozen(values) else None,
    )


_SPOT = Sometimes(
    "on Fargate, or with a service_role or BEST_FIT",
    lambda values: (values["spot"] or None) if values["capacity"] == FARGATE or is_frozen(values) else None,
)
_ROLE_KIND = Sometimes("when one is added or removed", lambda values: bool(own_service_role(values)) or None)


@rule
def unmanaged_has_a_role(capacity: str, service_role: str | None) -> Iterator[str]:
    if capacity == UNMANAGED and not service_role:
        yield "service_role is missing, but Batch requires one for an unmanaged environment"


@rule
def network_fits(capacity: str, subnets: Sequence[str], security_groups: Sequence[str]) -> Iterator[str]:
    if capacity == FARGATE and len(subnets) > 16:
        yield f"vpc_subnets selects {len(subnets)} subnets, but Fargate allows at most 16"
    if capacity == FARGATE and len(security_groups) > 5:
        yield f"security_groups has {len(security_groups)} entries, but Fargate allows at most 5"


@rule
def minimum_is_below_maximum(min_vcpus: int, max_vcpus: int) -> Iterator[str]:
    if min_vcpus > max_vcpus:
        yield f"min_vcpus is {min_vcpus}, but must be at most max_vcpus, which is {max_vcpus}"


@rule
def strategy_fits_the_market(spot: bool, allocation_strategy: str | None, spot_bid_percentage: int) -> Iterator[str]:
    if allocation_strategy in _SPOT_STRATEGIES and not spot:
        yield f"allocation_strategy is {allocation_strategy}, which needs spot=True; or use BEST_FIT_PROGRESSIVE"
    if allocation_strategy == "BEST_FIT" and spot:
        yield f"allocation_strategy is BEST_FIT, which with spot=True needs a Spot Fleet; use {_SPOT_STRATEGIES[1]}"
    if spot_bid_percentage != 100 and not spot:
        yield f"spot_bid_percentage is {spot_bid_percentage}, which needs spot=True"


@rule
def instances_share_an_architecture(instance_types: Sequence[str]) -> Iterator[str]:
    def is_arm(name: str) -> bool:
        # Graviton families have a g after the generation: m6g, c7gn.
        return bool(re.match(r"a1\b|default_arm64|[a-z]+[0-9]+g", name))

    if len({is_arm(name) for name in instance_types if is_known(name)}) > 1:
        yield f"instance_types is {instance_types}, but must be all x86 or all ARM: use one environment for each"


@rule
def instance_tags_fit(instance_tags: Values) -> Iterator[str]:
    if len(instance_tags) > 50:
        yield f"instance_tags has {len(instance_tags)} entries, but EC2 allows at most 50"


@rule
def update_policy_can_apply(
    capacity: str,
    service_role: str | None,
    allocation_strategy: str | None,
    terminate_on_update: bool,
    update_timeout: int,
) -> Iterator[str]:
    if is_frozen({"capacity": capacity, "service_role": service_role, "allocation_strategy": allocation_strategy}):
        if terminate_on_update:
            yield f"terminate_on_update is True, {NO_UPDATE_POLICY}"
        if update_timeout != _UPDATE_MINUTES:
            yield f"update_timeout is {update_timeout} minutes, {NO_UPDATE_POLICY}"


@rule
def restoring_needs_a_role(restore_service_role: bool, service_role: str | None) -> Iterator[str]:
    if restore_service_role and not own_service_role({"service_role": service_role}):
        yield "restore_service_role is True, which needs a service_role: the service-linked role is never restored"


SPEC = Spec(
    type_name="Custom::SettleBatchComputeEnvironment",
    noun="Batch compute environment",
    id_pattern=r"arn:[^:]+:batch:[^:]*:[^:]*:compute-environment/.+",
    name_prop="compute_environment_name",
    unique_names=True,
    props=(
        Prop(
            "compute_environment_name",
            Text(r"[A-Za-z0-9_-]{1,128}", "1 to 128 letters, digits, hyphens or underscores"),
        ),
        Prop("capacity", one_of(FARGATE, EC2, UNMANAGED), FARGATE, replaces=True, argument=""),
        Prop("spot", Flag(), False, replaces=_SPOT),
        Prop("enabled", Flag(), True),
        Prop("service_role", _ROLE, replaces=_ROLE_KIND),
        Prop("max_vcpus", Whole(1, _VCPUS), 4),
        Prop("min_vcpus", Whole(0, _VCPUS), 0),
        Prop("unmanaged_vcpus", Whole(0, _VCPUS), 4),
        Prop(
            "subnets", set_of(Text()), [], replaces=_infrastructure("subnets"), argument="vpc_subnets", aws_chooses=True
        ),
        Prop("security_groups", set_of(Text()), [], replaces=_infrastructure("security_groups"), aws_chooses=True),
        Prop(
            "instance_types",
            set_of(
                Text(r"[a-z][a-z0-9_-]*(\.[a-z0-9-]+)?", "an instance type or family, such as m6i.large or m6i"),
                least=1,
            ),
            ["default_x86_64"],
            replaces=_infrastructure("instance_types"),
        ),
        Prop(
            "allocation_strategy",
            one_of("BEST_FIT", "BEST_FIT_PROGRESSIVE", *_SPOT_STRATEGIES),
            replaces=_infrastructure("allocation_strategy"),
        ),
        Prop("spot_bid_percentage", Whole(1, 100), 100, replaces=_infrastructure("spot_bid_percentage")),
        Prop(
            "launch_template",
            Record([Field("id", Text()), Field("name", Text()), Field("version", Text(), "$Default")]),
            replaces=_infrastructure("launch_template"),
        ),
        Prop(
            "image_type",
            one_of("ECS_AL2023", "ECS_AL2023_NVIDIA", "ECS_AL2", "ECS_AL2_NVIDIA"),
            "ECS_AL2023",
            replaces=_infrastructure("image_type"),
        ),
        Prop(
            "instance_profile",
            Text(canonical=lambda profile: profile.rpartition("/")[2]),
            replaces=_infrastructure("instance_profile"),
        ),
        Prop("instance_tags", TAGS, {}, replaces=_infrastructure("instance_tags"), aws_chooses=True),
        Prop("terminate_on_update", Flag(), False),
        Prop("update_timeout", Whole(1, 7200, "minutes"), _UPDATE_MINUTES),
        Prop("delete_job_queues", Flag(), False, steers=True),
        Prop("restore_service_role", Flag(), False, steers=True),
        Prop("kept_while_adopted", set_of(Text()), [], argument="", steers=True),
        Prop("restore_boundary", Text(), argument="", steers=True),
        *COMMON_PROPS,
    ),
    rules=(
        unmanaged_has_a_role,
        network_fits,
        minimum_is_below_maximum,
        strategy_fits_the_market,
        instances_share_an_architecture,
        instance_tags_fit,
        update_policy_can_apply,
        restoring_needs_a_role,
        *COMMON_RULES,
    ),
)
