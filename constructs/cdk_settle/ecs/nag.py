"""The cdk-nag rules for the ECS constructs, and the reasons for the findings that they cannot avoid."""

from cdk_settle_handlers.kinds.ecs_cluster.model import EcsClusterModel

from ..synth.nag_findings import (
    DRIFT_CHECK_POLICY,
    GENERATED_IDS,
    NO_RESOURCE_TYPE,
    TAG_SCOPED_WRITES,
    WILDCARD_RESOURCE,
    NagReason,
    NagRule,
)

RULES = (
    NagRule(
        "ECS4",
        lambda properties, _: (
            properties.get(EcsClusterModel.container_insights.cfn_property_name) in ("enabled", "enhanced")
        ),
        "The ECS cluster has Container Insights turned off. Set container_insights.",
        "It gives the metrics of the cluster's services and tasks.",
    ),
)
POLICY_REASONS = (
    NagReason(
        "EcsDrainPolicy", WILDCARD_RESOURCE, "To ask which stack holds a service, in a request that names no stack"
    ),
    NagReason("(Ecs|EcsGroups|CheckEcsCluster)Policy", WILDCARD_RESOURCE, NO_RESOURCE_TYPE),
    NagReason(r"\w+Policy", r"IAM5.*:(cluster/\*\]|autoScalingGroup:\*)", GENERATED_IDS),
    NagReason("Ecs(Drain)?Policy", r"IAM5.*:(service|task)/\*", "Services and tasks lack their cluster's tags"),
    NagReason("EcsPolicy", r"IAM5.*:capacity-provider/\*", "Only to read those that ECS lists in the cluster"),
    NagReason("EcsPolicy", r"IAM5.*:key/\*", "Only to describe a key that a cluster already has, and so keep it"),
    NagReason(DRIFT_CHECK_POLICY, r"IAM5.*:(cluster|capacity-provider|service)/", TAG_SCOPED_WRITES),
)
INSTANCE_GROUP_REASONS = (
    NagReason(r"Group\w+/InstanceRole/DefaultPolicy", WILDCARD_RESOURCE, "The ECS agent needs these on all resources"),
    NagReason(r"Group\w+/InstanceRole", "IAM4.*(SSMManagedInstanceCore|RegistryReadOnly)", "Bottlerocket needs them"),
)
WEB_SERVICE_REASONS = (
    NagReason("LoadBalancerSecurityGroup", "EC23", "A public web service is open to the internet on its port"),
)
