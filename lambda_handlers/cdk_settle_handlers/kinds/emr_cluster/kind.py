"""Describes an EMR cluster to the shared code."""

from ...aws.rates import Rate, RateLimits
from ...runtime.kind import Kind

KIND = Kind(
    type_name="Custom::SettleEmrCluster",
    package=__package__,
    model_path="model.cluster:EmrClusterModel",
    manager_path="manager:EmrClusterManager",
    endpoints={"ec2": "ec2", "elasticmapreduce": "elasticmapreduce", "secretsmanager": "secretsmanager"},
    rate_limits=RateLimits(
        "emr", Rate(10, 1), Rate(10, 0.5), slow_operations=r"(?!DescribeCluster|ListInstanceGroups)"
    ),
)
