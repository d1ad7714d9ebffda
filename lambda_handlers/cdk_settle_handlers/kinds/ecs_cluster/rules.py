"""Validates the combinations of fields that ECS would reject."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...model.unknown import is_fully_resolved
from .records import CapacityProviderStrategyItem, ExecuteCommandConfiguration

FARGATE_PROVIDERS = ("FARGATE", "FARGATE_SPOT")


def check_capacity_provider_strategy(
    capacity_providers: Sequence[str], default_capacity_provider_strategy: Sequence[CapacityProviderStrategyItem]
) -> Iterator[str]:
    strategy, label = default_capacity_provider_strategy, "default_capacity_provider_strategy"
    names = [item.capacity_provider for item in strategy if is_fully_resolved(item.capacity_provider)]
    for name in names:
        if name not in capacity_providers and is_fully_resolved(capacity_providers):
            yield f"{label} names {name!r}, but capacity_providers is {capacity_providers}: add it there"
        if names.count(name) > 1:
            yield f"{label} names {name!r} twice, but may name each provider once"
    if len({name in FARGATE_PROVIDERS for name in names}) > 1:
        yield f"{label} names {names}, but must use either Fargate or Auto Scaling providers, not both"
    bases = [item.base for item in strategy if item.base and is_fully_resolved(item.base)]
    if len(bases) > 1:
        yield f"{label} has the bases {bases}, but only one provider may have a base"
    if len(strategy) > 1 and not any(item.weight for item in strategy):
        yield f"{label} has only weights of 0, but at least one provider needs a weight above 0"


def check_fargate_provider_spelling(capacity_providers: Sequence[str]) -> Iterator[str]:
    for name in filter(is_fully_resolved, capacity_providers):
        if name not in FARGATE_PROVIDERS and name.upper().replace("-", "_") in FARGATE_PROVIDERS:
            yield f"capacity_providers names {name!r}, but Fargate's are spelt {' and '.join(FARGATE_PROVIDERS)}"


def check_execute_command_logging(execute_command_configuration: ExecuteCommandConfiguration) -> Iterator[str]:
    command, label = execute_command_configuration, "execute_command_configuration"
    has_destination = bool(command.cloud_watch_log_group or command.s3_bucket)
    if has_destination != (command.logging == "OVERRIDE"):
        yield (
            f"{label}.logging is {command['logging']}, with{'' if has_destination else 'out'} a log group or bucket: "
            "give OVERRIDE together with a log_configuration, or neither"
        )
    for option, needed in (
        ("cloud_watch_encryption_enabled", "cloud_watch_log_group"),
        ("s3_encryption_enabled", "s3_bucket"),
        ("s3_key_prefix", "s3_bucket"),
    ):
        if command[option] and is_fully_resolved(command[option]) and not command[needed]:
            yield f"{label} has {option}={command[option]!r}, but no {needed}: give one, or remove {option}"


VALIDATION_RULES = (check_fargate_provider_spelling, check_capacity_provider_strategy, check_execute_command_logging)
