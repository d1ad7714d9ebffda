"""The capacity provider strategy and auto scaling of a FargateWebService."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import jsii
from aws_cdk import Annotations, AspectPriority, Aspects, IAspect, Names
from aws_cdk import aws_applicationautoscaling as appscaling
from aws_cdk import aws_ecs as ecs
from constructs import IConstruct, IValidation

from cdk_settle_handlers.kinds.ecs_cluster.rules import FARGATE_PROVIDERS

from ..props.tokens import is_cdk_token
from ..resource.stable_ids import StableLogicalIds
from .cluster import EcsCluster

CapacityProviderStrategyItems = Sequence[ecs.CapacityProviderStrategy]


def apply_capacity_provider_strategy(
    service: ecs.FargateService, cluster: ecs.ICluster, service_strategy: CapacityProviderStrategyItems | None
) -> None:
    resource = cast(ecs.CfnService, service.node.default_child)
    Aspects.of(resource).add(
        _CopyClusterCapacityStrategyToServiceAspect(cluster, service_strategy), priority=AspectPriority.DEFAULT
    )
    if cluster.node.path not in [scope.node.path for scope in service.node.scopes]:
        # A native cluster attaches its capacity providers in a separate resource, on which the service would not
        # otherwise depend.
        resource.node.add_dependency(cluster)
    if service_strategy:
        service.node.add_validation(_CapacityProvidersAttachedValidation(cluster, service_strategy))


@jsii.implements(IValidation)
class _CapacityProvidersAttachedValidation:
    """Validates at synth that the cluster has the service's capacity providers, which can be attached late."""

    def __init__(self, cluster: ecs.ICluster, strategy: CapacityProviderStrategyItems) -> None:
        self._cluster, self._strategy = cluster, strategy

    def validate(self) -> list[str]:
        if isinstance(self._cluster, EcsCluster):
            fix = "add it to its capacity_providers"
        elif isinstance(self._cluster, ecs.Cluster):
            fix = "set its enable_fargate_capacity_providers"
        else:
            return []
        attached = self._cluster.capacity_provider_names
        return [
            f"capacity_provider_strategies names {name!r}, which {self._cluster.node.path} does not have: {fix}"
            for name in (one.capacity_provider for one in self._strategy)
            if not is_cdk_token(attached) and not is_cdk_token(name) and name not in attached
        ]


@jsii.implements(IAspect)
class _CopyClusterCapacityStrategyToServiceAspect:
    """Copies the cluster's default strategy to the service at synth, since the cluster may get its strategy later.

    ECS applies the default by itself only once, when it creates the service.
    """

    def __init__(self, cluster: ecs.ICluster, service_strategy: CapacityProviderStrategyItems | None) -> None:
        self._cluster, self._service_strategy = cluster, service_strategy

    def visit(self, node: IConstruct) -> None:
        if not isinstance(node, ecs.CfnService):
            return
        strategy = self._service_strategy or getattr(self._cluster, "default_capacity_provider_strategy", [])
        if not (self._service_strategy or all(one.capacity_provider in FARGATE_PROVIDERS for one in strategy)):
            Annotations.of(node).add_warning_v2(
                "cdk-settle:strategyNotForFargate",
                f"The default strategy of {self._cluster.node.path} is not for Fargate, so this service runs on "
                "on-demand Fargate. To choose, give it capacity_provider_strategies.",
            )
        elif strategy:
            node.launch_type = None
            node.capacity_provider_strategy = [
                ecs.CfnService.CapacityProviderStrategyItemProperty(
                    capacity_provider=one.capacity_provider, weight=one.weight, base=one.base
                )
                for one in strategy
            ]


def add_task_auto_scaling(
    service: ecs.FargateService,
    stable_ids: StableLogicalIds,
    min_count: int,
    max_count: int | None,
    cpu_percent: float | None,
    memory_percent: float | None,
) -> ecs.ScalableTaskCount:
    """Add a scalable target even for a fixed task count, so that the template never needs a desired count."""
    scaling = service.auto_scale_task_count(
        min_capacity=min_count, max_capacity=min_count if max_count is None else max_count
    )
    if cpu_percent is not None:
        scaling.scale_on_cpu_utilization("Cpu", target_utilization_percent=cpu_percent)
    if memory_percent is not None:
        scaling.scale_on_memory_utilization("Memory", target_utilization_percent=memory_percent)
    Aspects.of(scaling).add(_KeepScalingPolicyNamesAspect(stable_ids), priority=AspectPriority.MUTATING)
    return scaling


@jsii.implements(IAspect)
class _KeepScalingPolicyNamesAspect:
    """Keeps the names of scaling policies, including those that the app adds, when the construct moves.

    CDK derives the names from the construct path.
    """

    def __init__(self, stable_ids: StableLogicalIds) -> None:
        self._stable_ids = stable_ids

    def visit(self, node: IConstruct) -> None:
        if isinstance(node, appscaling.CfnScalingPolicy):
            policy = node.node.scopes[-2]
            if node.policy_name == Names.node_unique_id(policy.node):
                node.policy_name = self._stable_ids.unique_id_before_move(policy)
