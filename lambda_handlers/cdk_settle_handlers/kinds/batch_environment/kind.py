"""Describes a Batch compute environment to the shared code."""

from ...aws.rates import Rate, RateLimits
from ...runtime.kind import Kind

KIND = Kind(
    type_name="Custom::SettleBatchComputeEnvironment",
    package=__package__,
    model_path="model:ComputeEnvironmentModel",
    manager_path="manager:ComputeEnvironmentManager",
    endpoints={"batch": "batch", "ec2": "ec2", "ecs": "ecs", "iam": "iam"},
    # Batch publishes no limits for these calls. It makes an ECS cluster for each environment, so these are ECS's.
    rate_limits=RateLimits("batch", Rate(50, 20), Rate(20, 1), slow_operations=r"(Create|Update|Delete)Compute"),
    service_name="Batch",
    native_users={"AWS::Batch::JobQueue": "computeEnvironmentOrder[].computeEnvironment"},
)
