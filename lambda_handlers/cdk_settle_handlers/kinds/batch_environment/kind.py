"""Describes a Batch compute environment to the shared code."""

from ...model.rates import Rate, RateLimits
from ...runtime.kind import Kind

KIND = Kind(
    type_name="Custom::SettleBatchComputeEnvironment",
    package=__package__,
    model_path="model:ComputeEnvironmentModel",
    manager_path="manager:ComputeEnvironmentManager",
    endpoints={"batch": "batch", "ec2": "ec2", "ecs": "ecs", "iam": "iam"},
    rate_limits=RateLimits(Rate(50, 20), Rate(20, 1), as_slow_as_writes=r"(Create|Update|Delete)Compute"),
)
