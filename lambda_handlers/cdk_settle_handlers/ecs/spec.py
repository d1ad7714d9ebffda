"""The properties of an ECS cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..engine.common import COMMON_PROPS, COMMON_RULES
from ..engine.schema import Field, Flag, ListOf, Record, Text, Values, Whole, is_known, one_of, set_of
from ..engine.spec import Prop, Spec, rule

FARGATE_PROVIDERS = ("FARGATE", "FARGATE_SPOT")

_NAME = Text(r"[A-Za-z0-9_-]{1,255}", "1 to 255 letters, digits, hyphens or underscores")

EXECUTE_COMMAND = Record(
    [
        Field("kms_key", Text()),
        Field("logging", one_of("NONE", "DEFAULT", "OVERRIDE"), "DEFAULT"),
        Field("cloud_watch_log_group", Text()),
        Field("cloud_watch_encryption_enabled", Flag(), False),
        Field("s3_bucket", Text()),
        Field("s3_encryption_enabled", Flag(), False),
        Field("s3_key_prefix", Text()),
    ]
)
MANAGED_STORAGE = Record([Field("kms_key", Text()), Field("fargate_ephemeral_storage_kms_key", Text())])
_STRATEGY_ITEM = Record(
    [
        Field("capacity_provider", _NAME, required=True),
        Field("weight", Whole(0, 1000), 0),
        Field("base", Whole(0, 100_000), 0),
    ]
)


@rule
def strategy_fits_the_providers(
    capacity_providers: Sequence[str], default_capacity_provider_strategy: Sequence[Values]
) -> Iterator[str]:
    strategy, label = default_capacity_provider_strategy, "default_capacity_provider_strategy"
    names = [item["capacity_provider"] for item in strategy if is_known(item["capacity_provider"])]
    for name in names:
        if name not in capacity_providers and is_known(capacity_providers):
            yield f"{label} names {name!r}, but capacity_providers is {capacity_providers}: add it there"
        if names.count(name) > 1:
            yield f"{label} names {name!r} twice, but may name each provider once"
    if len({name in FARGATE_PROVIDERS for name in names}) > 1:
        yield f"{label} names {names}, but must use either Fargate or Auto Scaling providers, not both"
    bases = [item["base"] for item in strategy if item["base"] and is_known(item["base"])]
    if len(bases) > 1:
        yield f"{label} has the bases {bases}, but only one provider may have a base"
    if len(strategy) > 1 and not any(item["weight"] for item in strategy):
        yield f"{label} has only weights of 0, but at least one provider needs a weight above 0"


@rule
def fargate_is_in_capitals(capacity_providers: Sequence[str]) -> Iterator[str]:
    for name in filter(is_known, capacity_providers):
        if name not in FARGATE_PROVIDERS and name.upper().replace("-", "_") in FARGATE_PROVIDERS:
            yield f"capacity_providers names {name!r}, but Fargate's are spelt {' and '.join(FARGATE_PROVIDERS)}"


@rule
def command_logs_have_a_destination(execute_command_configuration: Values) -> Iterator[str]:
    command, label = execute_command_configuration, "execute_command_configuration"
    has_destination = bool(command["cloud_watch_log_group"] or command["s3_bucket"])
    if has_destination != (command["logging"] == "OVERRIDE"):
        yield (
            f"{label}.logging is {command['logging']}, with{'' if has_destination else 'out'} a log group or bucket: "
            "give OVERRIDE together with a log_configuration, or neither"
        )
    for option, needed in (
        ("cloud_watch_encryption_enabled", "cloud_watch_log_group"),
        ("s3_encryption_enabled", "s3_bucket"),
        ("s3_key_prefix", "s3_bucket"),
    ):
        if command[option] and is_known(command[option]) and not command[needed]:
            yield f"{label} has {option}={command[option]!r}, but no {needed}: give one, or remove {option}"


SPEC = Spec(
    type_name="Custom::SettleEcsCluster",
    noun="ECS cluster",
    id_pattern=r"arn:[^:]+:ecs:[^:]*:[^:]*:cluster/.+",
    name_prop="cluster_name",
    unique_names=True,
    props=(
        Prop("cluster_name", _NAME),
        Prop("container_insights", one_of("disabled", "enabled", "enhanced"), "disabled"),
        Prop("execute_command_configuration", EXECUTE_COMMAND, EXECUTE_COMMAND.defaults()),
        Prop("managed_storage_configuration", MANAGED_STORAGE, MANAGED_STORAGE.defaults()),
        Prop("capacity_providers", set_of(_NAME, most=20), []),
        Prop("default_capacity_provider_strategy", ListOf(_STRATEGY_ITEM, most=20), []),
        Prop("service_connect_namespace", Text(r'[^<>"]{1,1024}', "the ARN or name of a Cloud Map namespace")),
        Prop("drain_on_delete", Flag(), True, steers=True),
        # Instances must know the name before the cluster exists, since the cluster refers to their provider.
        Prop("name_known_to_instances", _NAME, argument="", steers=True),
        *COMMON_PROPS,
    ),
    rules=(fargate_is_in_capitals, strategy_fits_the_providers, command_logs_have_a_destination, *COMMON_RULES),
)
