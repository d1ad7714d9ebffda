"""The authorizations that each operation depends on, after AWS's Service Authorization Reference."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from cdk_settle_testing.errors import UsageError
from cdk_settle_testing.iam.live import Live, tag_map
from cdk_settle_testing.iam.policy import Need, as_list

if TYPE_CHECKING:
    from cdk_settle_testing.world import World

Context = dict[str, str | list[str]]

PREFIXES = {"emr": "elasticmapreduce", "stepfunctions": "states"}
SERVICE_LINKED_ROLES = {
    "ecs.amazonaws.com": "AWSServiceRoleForECS",
    "batch.amazonaws.com": "AWSServiceRoleForBatch",
    "elasticmapreduce.amazonaws.com": "AWSServiceRoleForEMRCleanup",
}


class Asked:
    """One call, and the vocabulary in which the table says what it needs."""

    def __init__(self, world: World, service: str, operation: str, params: dict[str, Any]) -> None:
        self.world = world
        self.live = Live(world)
        self.prefix = PREFIXES.get(service, service)
        self.action = f"{self.prefix}:{operation}"
        self.params = params

    def arn(self, kind: str, name: str) -> str:
        return name if name.startswith("arn:") else self.world.arn(self.prefix, f"{kind}/{name}")

    def need(self, resource: str, context: Context | None = None, action: str | None = None) -> Need:
        """An authorization for one of this service's actions, with the request's tags in its context."""
        tags = tag_map(self.params.get("tags", self.params.get("Tags")))
        keys = self.params.get("tagKeys", self.params.get("TagKeys", list(tags)))
        known: Context = {f"aws:RequestTag/{key}": value for key, value in tags.items()}
        if self.prefix == "elasticmapreduce":
            known |= {f"elasticmapreduce:RequestTag/{key}": value for key, value in tags.items()}
        return Need(action or self.action, resource, {**known, "aws:TagKeys": keys, **(context or {})})

    def tag_on_create(self, action: str, resource: str, context: Context | None = None) -> Iterator[Need]:
        if self.params.get("tags") or self.params.get("Tags"):
            yield self.need(resource, context, action)

    def pass_role(self, role: str | None, service: str) -> Iterator[Need]:
        if role:
            yield Need("iam:PassRole", self.live.role_arn(role), {"iam:PassedToService": service})

    def pass_profile(self, profile: str | None) -> Iterator[Need]:
        found = self.live.profile(profile) if profile else None
        for role in found["Roles"] if found else ():
            yield from self.pass_role(role["Arn"], "ec2.amazonaws.com")

    def first_use(self, service: str) -> Iterator[Need]:
        if service not in self.world.service_linked_roles:
            role = self.world.arn("iam", f"role/aws-service-role/{service}/{SERVICE_LINKED_ROLES[service]}")
            yield Need("iam:CreateServiceLinkedRole", role, {"iam:AWSServiceName": service})

    @property
    def cluster(self) -> str:
        return self.arn("cluster", self.params.get("cluster", "default"))


Rule = Callable[[Asked], Iterable[Need]]


def anything(asked: Asked) -> Iterator[Need]:
    """The action has no resource type, so only `Resource: "*"` allows it."""
    yield asked.need("*")


def on(kind: str, key: str, default: str = "*") -> Rule:
    """The action is authorized on each resource that the parameter names."""
    return lambda asked: [asked.need(asked.arn(kind, name)) for name in as_list(asked.params.get(key) or default)]


def describe_execution(asked: Asked) -> Iterator[Need]:
    """The data stays under the key that the state machine had when the execution started."""
    yield asked.need(arn := asked.params["executionArn"])
    for machine in (one.machine for one in asked.world.executions if one.arn == arn):
        if machine.key:
            yield Need("kms:Decrypt", machine.key, {"kms:EncryptionContext:aws:states:stateMachineArn": machine.arn})


def in_cluster(kind: str, key: str) -> Rule:
    def rule(asked: Asked) -> Iterator[Need]:
        parent = f"{kind}/{asked.cluster.rpartition('/')[2]}"
        for name in as_list(asked.params[key]):
            yield asked.need(asked.arn(parent, name), {"ecs:cluster": asked.cluster})

    return rule


def ecs_listing(asked: Asked) -> Iterator[Need]:
    yield asked.need("*", {"ecs:cluster": asked.cluster})


def ecs_keys(asked: Asked) -> Iterator[Need]:
    for section in asked.params.get("configuration", {}).values():
        for key in filter(None, (section.get("kmsKeyId"), section.get("fargateEphemeralStorageKmsKeyId"))):
            yield Need("kms:DescribeKey", key if key.startswith("arn:") else asked.world.arn("kms", f"key/{key}"))


def ecs_create(asked: Asked) -> Iterator[Need]:
    cluster = asked.arn("cluster", asked.params.get("clusterName", "default"))
    yield asked.need(cluster)
    yield from asked.tag_on_create("ecs:TagResource", cluster, {"ecs:CreateAction": "CreateCluster"})
    yield from ecs_keys(asked)
    yield from asked.first_use("ecs.amazonaws.com")


def ecs_update(asked: Asked) -> Iterator[Need]:
    yield asked.need(asked.cluster)
    yield from ecs_keys(asked)


def scaling_group(asked: Asked) -> Iterator[Need]:
    name = asked.params["AutoScalingGroupName"]
    yield asked.need(asked.world.arn("autoscaling", f"autoScalingGroup:id:autoScalingGroupName/{name}"))


def batch_roles(asked: Asked) -> Iterator[Need]:
    compute = asked.params.get("computeResources", {})
    yield from asked.pass_role(asked.params.get("serviceRole"), "batch.amazonaws.com")
    yield from asked.pass_role(compute.get("spotIamFleetRole"), "spotfleet.amazonaws.com")
    yield from batch_profile(asked, compute.get("instanceRole"))
    provider = compute.get("managedInstancesProvider", {})
    yield from asked.pass_role(provider.get("infrastructureRoleArn"), "ecs.amazonaws.com")
    yield from batch_profile(asked, provider.get("instanceLaunchTemplate", {}).get("ec2InstanceProfileArn"))


def batch_profile(asked: Asked, profile: str | None) -> Iterator[Need]:
    """AWSBatchFullAccess allows passing both the role ecsInstanceRole and the profile of that name."""
    yield from asked.pass_profile(profile)
    if profile and not asked.world.cloud.assumptions.batch_checks_pass_role_on_role:
        found = asked.live.profile(profile)
        yield from asked.pass_role(found["Arn"] if found else None, "ec2.amazonaws.com")


def batch_capacity_tags(asked: Asked, environment: str) -> Iterator[Need]:
    """The Batch user guide, "Control access to capacity tags": the request's tags are the capacity tags here."""
    if (tags := asked.params.get("computeResources", {}).get("capacityTags")) is not None:
        context: Context = {f"aws:RequestTag/{key}": value for key, value in tags.items()}
        yield Need("batch:SetCapacityTags", environment, {**context, "aws:TagKeys": list(tags)})


def batch_access_entry(asked: Asked, cluster: str) -> Iterator[Need]:
    """The Batch user guide, "Amazon EKS access entry authentication": Batch acts with the caller's credentials."""
    role = SERVICE_LINKED_ROLES["batch.amazonaws.com"]
    principal = asked.world.arn("iam", f"role/aws-service-role/batch.amazonaws.com/{role}")
    entry = f"{cluster.replace(':cluster/', ':access-entry/')}/role/{asked.world.account}/{role}/id"
    policy = f"arn:{cluster.split(':')[1]}:eks::aws:cluster-access-policy/AWSBatchClusterPolicy"
    yield Need("eks:DescribeCluster", cluster)
    yield Need("eks:CreateAccessEntry", cluster, {"eks:principalArn": principal})
    yield Need("eks:AssociateAccessPolicy", entry, {"eks:policyArn": policy})
    yield from (Need(action, entry) for action in ("eks:DescribeAccessEntry", "eks:DeleteAccessEntry"))


def batch_create(asked: Asked) -> Iterator[Need]:
    environment = asked.arn("compute-environment", asked.params["computeEnvironmentName"])
    yield asked.need(environment)
    yield from asked.tag_on_create("batch:TagResource", environment)
    yield from batch_roles(asked)
    yield from batch_capacity_tags(asked, environment)
    if eks := asked.params.get("eksConfiguration"):
        yield from batch_access_entry(asked, eks["eksClusterArn"])
    if asked.params["type"] == "MANAGED" and not asked.params.get("serviceRole"):
        yield from asked.first_use("batch.amazonaws.com")


def batch_update(asked: Asked) -> Iterator[Need]:
    environment = asked.arn("compute-environment", asked.params["computeEnvironment"])
    yield asked.need(environment)
    yield from batch_roles(asked)
    yield from batch_capacity_tags(asked, environment)
    if "eksConfiguration" in asked.params:
        described = asked.world.cloud.batch.describe_compute_environments(computeEnvironments=[environment])
        for found in described["computeEnvironments"]:
            if eks := found.get("eksConfiguration"):
                yield from batch_access_entry(asked, eks["eksClusterArn"])


def batch_update_queue(asked: Asked) -> Iterator[Need]:
    yield asked.need(asked.arn("job-queue", asked.params["jobQueue"]))
    for entry in asked.params.get("computeEnvironmentOrder", ()):
        yield asked.need(asked.arn("compute-environment", entry["computeEnvironment"]))
    if policy := asked.params.get("schedulingPolicyArn"):
        yield asked.need(policy)


def emr_launch(asked: Asked) -> Iterator[Need]:
    yield asked.need("*")
    yield from asked.tag_on_create("elasticmapreduce:AddTags", asked.arn("cluster", "*"))
    yield from asked.pass_role(asked.params.get("ServiceRole"), "elasticmapreduce.amazonaws.com")
    yield from asked.pass_role(asked.params.get("AutoScalingRole"), "application-autoscaling.amazonaws.com")
    yield from asked.pass_profile(asked.params.get("JobFlowRole"))
    yield from asked.first_use("elasticmapreduce.amazonaws.com")


def secret_value(asked: Asked) -> Iterator[Need]:
    name = asked.params["SecretId"]
    try:
        secret = asked.world.cloud.client("secretsmanager").describe_secret(SecretId=name)
    except ClientError:
        secret = {"ARN": name if re.search(r"-\w{6}$", name) else f"{name}-absent"}
    yield asked.need(secret["ARN"])
    if key := secret.get("KmsKeyId"):
        yield Need("kms:Decrypt", key, {"kms:ViaService": f"secretsmanager.{asked.world.region}.amazonaws.com"})


def metric_data(asked: Asked) -> Iterator[Need]:
    yield asked.need("*", {"cloudwatch:namespace": asked.params["Namespace"]})


def sns_publish(asked: Asked) -> Iterator[Need]:
    """The SNS guide, "Managing encryption keys": the publisher needs the key, which SNS uses in the topic's context."""
    name = asked.params["TopicArn"]
    topic = name if name.startswith("arn:") else asked.world.arn("sns", name)
    yield asked.need(topic)
    try:
        attributes = asked.world.cloud.client("sns").get_topic_attributes(TopicArn=topic)["Attributes"]
    except ClientError:
        return
    # The policy of the key that AWS manages admits the whole account.
    if (key := attributes.get("KmsMasterKeyId")) and not key.endswith("alias/aws/sns"):
        arn = asked.world.cloud.client("kms").describe_key(KeyId=key)["KeyMetadata"]["Arn"]
        via = f"sns.{asked.world.region}.amazonaws.com"
        context = {"kms:ViaService": via, "kms:EncryptionContext:aws:sns:topicArn": topic}
        yield from (Need(action, arn, context) for action in ("kms:GenerateDataKey", "kms:Decrypt"))


def iam_create_role(asked: Asked) -> Iterator[Need]:
    role = asked.world.arn("iam", f"role{asked.params.get('Path', '/')}{asked.params['RoleName']}")
    yield asked.need(role, {"iam:PermissionsBoundary": asked.params.get("PermissionsBoundary", [])})
    yield from asked.tag_on_create("iam:TagRole", role)


def iam_role(asked: Asked) -> Iterator[Need]:
    yield asked.need(asked.live.role_arn(asked.params["RoleName"]))


def iam_bounded_role(asked: Asked) -> Iterator[Need]:
    name = asked.params["RoleName"]
    context = {"iam:PermissionsBoundary": asked.live.boundary(name), "iam:PolicyARN": asked.params.get("PolicyArn")}
    yield asked.need(asked.live.role_arn(name), {key: value for key, value in context.items() if value})


def iam_profile(asked: Asked) -> Iterator[Need]:
    name = asked.params["InstanceProfileName"]
    profile = asked.live.profile(name)
    yield asked.need(profile["Arn"] if profile else asked.arn("instance-profile", name))


def stack(asked: Asked) -> Iterator[Need]:
    name = asked.params.get("StackName", "*")
    found = asked.world.cloudformation.find(name)
    yield asked.need(found.stack_id if found else name if name.startswith("arn:") else asked.arn("stack", f"{name}/*"))


_RULES: dict[str, dict[str, Rule]] = {
    "ecs": {
        "CreateCluster": ecs_create,
        "UpdateCluster": ecs_update,
        "DescribeClusters": on("cluster", "clusters", "default"),
        "UpdateClusterSettings PutClusterCapacityProviders DeleteCluster": on("cluster", "cluster"),
        "ListContainerInstances DeregisterContainerInstance": on("cluster", "cluster", "default"),
        "TagResource UntagResource ListTagsForResource": on("cluster", "resourceArn"),
        "ListClusters ListAccountSettings": anything,
        "ListServices ListTasks": ecs_listing,
        "DescribeServices": in_cluster("service", "services"),
        "UpdateService DeleteService": in_cluster("service", "service"),
        "DescribeTasks": in_cluster("task", "tasks"),
        "StopTask": in_cluster("task", "task"),
        "DescribeContainerInstances UpdateContainerInstancesState": in_cluster(
            "container-instance", "containerInstances"
        ),
        "DescribeCapacityProviders": on("capacity-provider", "capacityProviders"),
        "DeleteCapacityProvider": on("capacity-provider", "capacityProvider"),
    },
    "autoscaling": {"DescribeAutoScalingGroups": anything, "SetInstanceProtection": scaling_group},
    "batch": {
        "CreateComputeEnvironment": batch_create,
        "UpdateComputeEnvironment": batch_update,
        "DeleteComputeEnvironment": on("compute-environment", "computeEnvironment"),
        "TagResource UntagResource ListTagsForResource": on("compute-environment", "resourceArn"),
        "UpdateJobQueue": batch_update_queue,
        "DeleteJobQueue": on("job-queue", "jobQueue"),
        "CancelJob TerminateJob": on("job", "jobId"),
        "DescribeComputeEnvironments DescribeJobQueues DescribeJobDefinitions DescribeJobs ListJobs": anything,
    },
    "emr": {
        "RunJobFlow": emr_launch,
        "ListClusters DescribeReleaseLabel ListReleaseLabels DescribeSecurityConfiguration": anything,
        "DescribeCluster DescribeStep ListSteps ListBootstrapActions ListInstances ListInstanceGroups"
        " ListInstanceFleets ModifyCluster ModifyInstanceGroups ModifyInstanceFleet AddInstanceFleet CancelSteps"
        " GetAutoTerminationPolicy PutAutoTerminationPolicy RemoveAutoTerminationPolicy"
        " GetManagedScalingPolicy PutManagedScalingPolicy RemoveManagedScalingPolicy"
        " PutAutoScalingPolicy RemoveAutoScalingPolicy": on("cluster", "ClusterId"),
        "AddInstanceGroups AddJobFlowSteps": on("cluster", "JobFlowId"),
        "SetTerminationProtection SetKeepJobFlowAliveWhenNoSteps SetUnhealthyNodeReplacement SetVisibleToAllUsers"
        " TerminateJobFlows": on("cluster", "JobFlowIds"),
        "AddTags RemoveTags": on("cluster", "ResourceId"),
    },
    "ec2": {
        "DescribeVpcs DescribeSubnets DescribeRouteTables DescribeSecurityGroups DescribeSecurityGroupRules"
        " DescribeNetworkInterfaces DescribeInstances DescribeVpcEndpoints DescribeAvailabilityZones"
        " DescribeLaunchTemplates DescribeLaunchTemplateVersions": anything,
        "RevokeSecurityGroupIngress RevokeSecurityGroupEgress": on("security-group", "GroupId"),
    },
    "iam": {
        "CreateRole": iam_create_role,
        "GetRole AttachRolePolicy DetachRolePolicy DeleteRole": iam_bounded_role,
        "TagRole UntagRole ListRoleTags ListAttachedRolePolicies": iam_role,
        "GetInstanceProfile": iam_profile,
    },
    "cloudwatch": {"PutMetricData": metric_data, "GetMetricStatistics": anything},
    "sns": {"Publish": sns_publish},
    "secretsmanager": {"GetSecretValue": secret_value},
    "servicediscovery": {"ListNamespaces": anything},
    "stepfunctions": {
        "StartExecution ListExecutions": on("stateMachine", "stateMachineArn"),
        "DescribeExecution GetExecutionHistory": describe_execution,
        "StopExecution": on("execution", "executionArn"),
    },
    "cloudformation": {
        "DescribeStacks DescribeStackEvents DescribeStackResource DescribeStackResources ListStackResources": stack,
        "GetTemplate": stack,
    },
}
TABLE = {
    (service, operation): rule
    for service, rules in _RULES.items()
    for operations, rule in rules.items()
    for operation in operations.split()
}


def needs_of(world: World, service: str, operation: str, params: dict[str, Any]) -> list[Need]:
    if (service, operation) not in TABLE:
        raise UsageError(f"{service}:{operation} is not in the table of authorizations: add it to {__name__}")
    return list(TABLE[service, operation](Asked(world, service, operation, params)))
