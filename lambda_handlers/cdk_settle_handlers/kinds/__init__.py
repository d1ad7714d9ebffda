"""The registry of kinds. A kind's manager is imported on first use, which keeps synth and cold starts short."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..runtime.manager import AnyManager

_KINDS = {
    "Custom::SettleEcsCluster": ("ecs", "EcsClusterManager"),
    "Custom::SettleBatchComputeEnvironment": ("batch", "ComputeEnvironmentManager"),
    "Custom::SettleEmrCluster": ("emr", "EmrClusterManager"),
}
TYPE_NAMES = tuple(_KINDS)


def manager_for(type_name: str) -> type[AnyManager]:
    package, name = _KINDS[type_name]
    manager: type[AnyManager] = getattr(import_module(f".{package}.manager", __package__), name)
    return manager
