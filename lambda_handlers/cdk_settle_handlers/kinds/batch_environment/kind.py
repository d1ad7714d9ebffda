"""Describes a Batch compute environment to the shared code."""

from ...aws.rates import ServiceRateLimits, TokenBucketRate
from ...runtime.kind import Kind

KIND = Kind(
    type_name="Custom::SettleBatchComputeEnvironment",
    package=__package__,
    model_path="model:ComputeEnvironmentModel",
    manager_path="manager:ComputeEnvironmentManager",
    vpc_endpoints={"batch": "batch", "ec2": "ec2", "ecs": "ecs", "iam": "iam"},
    # Batch publishes no rate limits for its API. Each environment has an ECS cluster, so ECS's limits apply.
    rate_limits=ServiceRateLimits(
        "batch", TokenBucketRate(50, 20), TokenBucketRate(20, 1), slow_operations=r"(Create|Update|Delete)Compute"
    ),
    service_name="Batch",
    referencing_cfn_types={"AWS::Batch::JobQueue": "computeEnvironmentOrder[].computeEnvironment"},
)
