"""Finds a kind by its CloudFormation type. A kind is imported on first use, which keeps cold starts short."""

from __future__ import annotations

from importlib import import_module

from .engine.kind import Kind

_KINDS = {
    "Custom::SettleEcsCluster": ("ecs", "EcsClusterKind"),
    "Custom::SettleBatchComputeEnvironment": ("batch", "ComputeEnvironmentKind"),
    "Custom::SettleEmrCluster": ("emr", "EmrClusterKind"),
}
TYPE_NAMES = tuple(_KINDS)


def kind_for(type_name: str) -> type[Kind]:
    package, name = _KINDS[type_name]
    kind: type[Kind] = getattr(import_module(f".{package}.kind", __package__), name)
    return kind
