"""Why each inherent finding is acceptable."""

from __future__ import annotations

import re
from typing import NamedTuple


class Reason(NamedTuple):
    part: str
    """A pattern for the path of the resource within its construct."""
    rule: str
    """A pattern for the start of the finding's id."""
    text: str

    def covers(self, part: str, rule: str) -> bool:
        return bool(re.fullmatch(self.part, part) and re.match(self.rule, rule))


ANY_RESOURCE = r"IAM5\[Resource::\*\]"
_NO_RESOURCE_TYPE = "These actions have no resource type"
_SERVICE_LINKED = r"IAM5.*:role/aws-service-role/\w+.amazonaws.com\*"

REASONS = {
    "Host": (
        Reason("Function", "L1", "The runtime is pinned to the one that the handlers are tested for"),
        Reason("Role/DefaultPolicy", ANY_RESOURCE, "Lambda needs these for a VPC or tracing, on all resources"),
    ),
    "Provider": (
        Reason("Waiter", "SF1", "The handler logs each step; the waiter's data holds the signed response URL"),
        Reason("WaiterRole/DefaultPolicy", ANY_RESOURCE, "X-Ray's actions have no resource type"),
        Reason("WaiterPolicy", r"IAM5.*:execution:<SettleProviderWaiter.Name>:\*", "Only its own waiter's runs"),
        Reason("(Waiter|Adoption)Policy", r"IAM5.*:stack/\*", "Only to read its root stack, or an adoptee's holder"),
        Reason(
            "WaiterPolicy", r"IAM5.*:stack/.+/\*\]", "Only to read the stacks of its own root, whose ids are generated"
        ),
        Reason("EcsDrainPolicy", ANY_RESOURCE, "To ask which stack holds a service, in a request that names no stack"),
        Reason("(Ecs|EcsGroups|Batch|BatchTemplates|Emr|EmrGroups|Check\\w+)Policy", ANY_RESOURCE, _NO_RESOURCE_TYPE),
        Reason(
            r"\w+Policy",
            r"IAM5.*:((cluster|compute-environment|security-group)/\*\]|autoScalingGroup:\*)",
            "Ids are generated at deploy time, and a replaced resource must still be deletable; writes need our tag",
        ),
        Reason("Ecs(Drain)?Policy", r"IAM5.*:(service|task)/\*", "Services and tasks lack their cluster's tags"),
        Reason("EcsPolicy", r"IAM5.*:capacity-provider/\*", "Only to read those that ECS lists in the cluster"),
        Reason("EcsPolicy", r"IAM5.*:key/\*", "Only to describe a key that a cluster already has, and so keep it"),
        Reason("BatchPolicy", r"IAM5.*:cluster/(\*_Batch_|AWSBatch-)\*", "Batch names its ECS clusters itself"),
        Reason("BatchQueuesPolicy", r"IAM5.*:job-queue/\*", "Opted into, for queues that the stack does not know"),
        Reason("BatchEksPolicy", r"IAM5.*/AWSServiceRoleForBatch/\*", "EKS generates the id of an access entry"),
        Reason(r"\w+Policy", _SERVICE_LINKED, "AWS names service-linked roles"),
    ),
    "DriftCheck": (
        Reason("Policy", ANY_RESOURCE, _NO_RESOURCE_TYPE),
        Reason(
            "Policy",
            r"IAM5.*:(cluster|capacity-provider|service|compute-environment)/",
            "Reads, and writes that need our tag",
        ),
        Reason("Policy", r"IAM5.*:key/\*", "Only to describe a key, or to use one for the check's topic"),
        Reason("ScheduleRole/DefaultPolicy", r"IAM5.*Function.*:\*", "CDK's grant covers a function's versions"),
    ),
    "InstanceGroup": (
        Reason(r"Group\w+/InstanceRole/DefaultPolicy", ANY_RESOURCE, "The ECS agent needs these on all resources"),
        Reason(r"Group\w+/InstanceRole", "IAM4.*(SSMManagedInstanceCore|RegistryReadOnly)", "Bottlerocket needs them"),
    ),
    "BatchEnvironment": (
        Reason("InstanceRole", "IAM4.*AmazonEC2ContainerServiceforEC2Role", "AWS keeps it in step with the agent"),
        Reason("InstanceRole", "IAM4.*Amazon(EKS|EC2ContainerRegistry)", "AWS keeps them in step with EKS"),
        Reason(r"\w+Role", "IAM4.*RolePolicyForManagedInstances", "AWS keeps them in step with ECS"),
        Reason(r"\w+Role", "IAM4.*(AWSBatchServiceRole|SpotFleetTaggingRole)", "AWS keeps it in step with Batch"),
        Reason("RestoreBoundary", ANY_RESOURCE, "A boundary grants nothing; it limits the actions"),
    ),
    "EmrCluster": (
        Reason("ServiceRole", "IAM4.*AmazonEMRServicePolicy_v2", "AWS keeps it in step with EMR; it is tag-scoped"),
        Reason("AutoScalingRole", "IAM4.*MapReduceforAutoScalingRole", "AWS keeps it in step with EMR"),
        Reason("ServiceRole/DefaultPolicy", _SERVICE_LINKED, "AWS names service-linked roles"),
        Reason("ServiceRole/DefaultPolicy", r"IAM5.*:\*:(subnet|vpc)/[^*]", "Another account may own this one"),
        Reason("InstanceRole/DefaultPolicy", r"IAM5.*:log-group:/aws/emr/\*\]", "EMR names its log groups"),
    ),
    "FargateWebService": (
        Reason("LoadBalancerSecurityGroup", "EC23", "A public web service is open to the internet on its port"),
    ),
}
"""By the name of a construct's class, or of one of its bases."""
