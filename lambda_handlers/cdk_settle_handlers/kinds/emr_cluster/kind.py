"""Describes an EMR cluster to the shared code."""

from ...aws.rates import Rate, RateLimits
from ...runtime.kind import Kind, RestrictedRead

KIND = Kind(
    type_name="Custom::SettleEmrCluster",
    package=__package__,
    model_path="model.cluster:EmrClusterModel",
    manager_path="manager:EmrClusterManager",
    endpoints={"ec2": "ec2", "elasticmapreduce": "elasticmapreduce", "secretsmanager": "secretsmanager"},
    rate_limits=RateLimits(
        "emr", Rate(10, 1), Rate(10, 0.5), slow_operations=r"(?!DescribeCluster|ListInstanceGroups)"
    ),
    service_name="EMR",
    declared_work_noun="steps",
    log_upload_note="EMR uploads logs about every five minutes",
    override_advice=(
        "Undo that where it was changed, or deploy with reconfigure_in_place=True, which restarts services."
    ),
    restricted_reads=(
        RestrictedRead("elasticmapreduce:GetAutoTerminationPolicy", "ClusterId", "idle_timeout"),
        RestrictedRead("elasticmapreduce:GetManagedScalingPolicy", "ClusterId", "managed_scaling"),
    ),
    types_with_generated_ids={"AWS::EMR::SecurityConfiguration": "Name"},
)
