"""Describes an ECS cluster to the shared code."""

from ...aws.rates import Rate, RateLimits
from ...runtime.kind import Kind

KIND = Kind(
    type_name="Custom::SettleEcsCluster",
    package=__package__,
    model_path="model:EcsClusterModel",
    manager_path="manager:EcsClusterManager",
    endpoints={"autoscaling": "autoscaling", "ecs": "ecs", "servicediscovery": "servicediscovery"},
    rate_limits=RateLimits("ecs", Rate(50, 20), Rate(20, 1), slow_operations=r"(Create|Update|Put|Delete)Cluster"),
    service_name="ECS",
    native_users={"AWS::ECS::Service": "cluster"},
)
