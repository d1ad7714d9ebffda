"""The cdk-nag rules for the ECS constructs, and the reasons for the findings that they cannot avoid."""

from cdk_settle_handlers.kinds.ecs_cluster.model import EcsClusterModel

from ..synth.nag_findings import (
    DRIFT_CHECK_POLICY_CONSTRUCT_PATH,
    NAG_REASON_IDS_UNKNOWN_UNTIL_DEPLOY,
    NAG_REASON_NO_RESOURCE_LEVEL_PERMISSIONS,
    NAG_REASON_WRITES_LIMITED_BY_TAG,
    WILDCARD_RESOURCE_FINDING_PATTERN,
    NagRule,
    NagSuppression,
)

ECS_NAG_RULES = (
    NagRule(
        "ECS4",
        lambda properties, _: (
            properties.get(EcsClusterModel.container_insights.cfn_property_name) in ("enabled", "enhanced")
        ),
        "The ECS cluster has Container Insights turned off. Set container_insights.",
        "It gives the metrics of the cluster's services and tasks.",
    ),
)
IAM_POLICY_NAG_SUPPRESSIONS = (
    NagSuppression(
        "EcsDrainPolicy",
        WILDCARD_RESOURCE_FINDING_PATTERN,
        "To ask which stack holds a service, in a request that names no stack",
    ),
    NagSuppression(
        "(Ecs|EcsGroups|CheckEcsCluster)Policy",
        WILDCARD_RESOURCE_FINDING_PATTERN,
        NAG_REASON_NO_RESOURCE_LEVEL_PERMISSIONS,
    ),
    NagSuppression(r"\w+Policy", r"IAM5.*:(cluster/\*\]|autoScalingGroup:\*)", NAG_REASON_IDS_UNKNOWN_UNTIL_DEPLOY),
    NagSuppression("Ecs(Drain)?Policy", r"IAM5.*:(service|task)/\*", "Services and tasks lack their cluster's tags"),
    NagSuppression("EcsPolicy", r"IAM5.*:capacity-provider/\*", "Only to read those that ECS lists in the cluster"),
    NagSuppression("EcsPolicy", r"IAM5.*:key/\*", "Only to describe a key that a cluster already has, and so keep it"),
    NagSuppression(
        DRIFT_CHECK_POLICY_CONSTRUCT_PATH,
        r"IAM5.*:(cluster|capacity-provider|service)/",
        NAG_REASON_WRITES_LIMITED_BY_TAG,
    ),
)
AUTO_SCALING_GROUP_NAG_SUPPRESSIONS = (
    NagSuppression(
        r"Group\w+/InstanceRole/DefaultPolicy",
        WILDCARD_RESOURCE_FINDING_PATTERN,
        "The ECS agent needs these on all resources",
    ),
    NagSuppression(
        r"Group\w+/InstanceRole", "IAM4.*(SSMManagedInstanceCore|RegistryReadOnly)", "Bottlerocket needs them"
    ),
)
WEB_SERVICE_NAG_SUPPRESSIONS = (
    NagSuppression("LoadBalancerSecurityGroup", "EC23", "A public web service is open to the internet on its port"),
)
