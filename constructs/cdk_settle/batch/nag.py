"""The reasons for the cdk-nag findings that the Batch constructs cannot avoid."""

from ..synth.nag_findings import (
    DRIFT_CHECK_POLICY,
    GENERATED_IDS,
    NO_RESOURCE_TYPE,
    TAG_SCOPED_WRITES,
    WILDCARD_RESOURCE,
    NagReason,
)

POLICY_REASONS = (
    NagReason("(Batch|BatchTemplates|CheckBatchComputeEnvironment)Policy", WILDCARD_RESOURCE, NO_RESOURCE_TYPE),
    NagReason(r"\w+Policy", r"IAM5.*:(cluster|compute-environment)/\*\]", GENERATED_IDS),
    NagReason(r"Batch\w*Policy", r"IAM5.*:cluster/(.+_Batch_|AWSBatch-.*)\*", "Batch names its ECS clusters itself"),
    NagReason("BatchQueuesPolicy", r"IAM5.*:job-queue/\*", "Opted into, for queues that the stack does not know"),
    NagReason("BatchEksPolicy", r"IAM5.*/AWSServiceRoleForBatch/\*", "EKS generates the id of an access entry"),
    NagReason(DRIFT_CHECK_POLICY, r"IAM5.*:(cluster|compute-environment)/", TAG_SCOPED_WRITES),
)
ENVIRONMENT_REASONS = (
    NagReason("InstanceRole", "IAM4.*AmazonEC2ContainerServiceforEC2Role", "AWS keeps it in step with the agent"),
    NagReason("InstanceRole", "IAM4.*Amazon(EKS|EC2ContainerRegistry)", "AWS keeps them in step with EKS"),
    NagReason(r"\w+Role", "IAM4.*RolePolicyForManagedInstances", "AWS keeps them in step with ECS"),
    NagReason(r"\w+Role", "IAM4.*(AWSBatchServiceRole|SpotFleetTaggingRole)", "AWS keeps it in step with Batch"),
    NagReason("RestoreBoundary", WILDCARD_RESOURCE, "A boundary grants nothing; it limits the actions"),
)
