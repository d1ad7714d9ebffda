"""The permissions that EMR requires of its service role in order to launch a cluster.

The sources are "Service role for Amazon EMR" in the Management Guide, and the Service Authorization Reference for EC2.
"""

from collections.abc import Iterator

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, pick
from cdk_settle_testing.emr import network, releases
from cdk_settle_testing.iam.policy import Need

_TAG = "for-use-with-amazon-emr-managed-policies"


def mistake(account: Account, request: Doc, cluster: Doc, nodes: list[Doc]) -> str | None:
    role = request["ServiceRole"]
    denied = account.first_denied(role, _needs(account, request, cluster, nodes))
    return f"Service role {role} has insufficient permissions: {denied.action} on {denied.resource}" if denied else None


def _needs(account: Account, request: Doc, cluster: Doc, nodes: list[Doc]) -> Iterator[Need]:
    attributes = cluster["Ec2InstanceAttributes"]
    tags = {f"aws:RequestTag/{key}": value for key, value in cluster["_tags"].items()}
    subnets = {id: account.neighbours.subnet(id) for id in attributes["RequestedEc2SubnetIds"]}
    subnet_arns = [_arn(account, f"subnet/{id}", subnet.owner if subnet else None) for id, subnet in subnets.items()]
    places = subnet_arns or [account.arn("ec2", "subnet/subnet-default")]
    places += [account.arn("ec2", f"security-group/{id}") for id in network.groups_of(attributes)]
    made = [account.arn("ec2", f"{kind}/*") for kind in ("instance", "volume", "network-interface")]
    yield Need("ec2:DescribeSubnets", "*")
    yield Need("ec2:CreateLaunchTemplate", account.arn("ec2", "launch-template/*"), tags)
    for action in ("ec2:RunInstances", "ec2:CreateFleet"):
        yield from (Need(action, arn, tags) for arn in (*places, *made))
    for id in pick(attributes, *network.MANAGED).values():
        yield Need("ec2:AuthorizeSecurityGroupIngress", account.arn("ec2", f"security-group/{id}"))
    profile = account.neighbours.instance_profile(request["JobFlowRole"].rpartition("/")[2]) or {}
    yield from (_passing(arn, "ec2") for arn in profile.get("RoleArns", ()))
    if any("AutoScalingPolicy" in node for node in nodes):
        role = account.neighbours.role(request["AutoScalingRole"].rpartition("/")[2]) or {}
        yield _passing(role.get("Arn") or request["AutoScalingRole"], "application-autoscaling")
    if key := request.get("LogEncryptionKmsKeyId"):
        yield Need("kms:DescribeKey", key if key.startswith("arn:") else account.arn("kms", f"key/{key}"))
    if request.get("PlacementGroupConfigs"):
        yield Need("ec2:CreatePlacementGroup", account.arn("ec2", "placement-group/EMR_cluster"))
    if (group := attributes.get("ServiceAccessSecurityGroup")) and (subnet := next(iter(subnets.values()), None)):
        beside = [*subnet_arns, account.arn("ec2", f"security-group/{group}")]
        yield from (Need("ec2:CreateNetworkInterface", arn, tags) for arn in beside)
        if releases.version_of(cluster["ReleaseLabel"]) >= (8,):
            yield from _for_the_endpoint(account, subnet.vpc_id, subnet.owner, beside)


def _for_the_endpoint(account: Account, vpc_id: str, owner: str | None, beside: list[str]) -> Iterator[Need]:
    """Yield the permissions to add the cluster's subnet to the VPC's endpoint for EMR, or to create that endpoint."""
    if found := account.neighbours.endpoint(vpc_id, "emr-service-cell01"):
        yield from (
            Need("ec2:ModifyVpcEndpoint", arn) for arn in (account.arn("ec2", f"vpc-endpoint/{found}"), *beside)
        )
        return
    tags = {"aws:RequestTag/Name": "emr-service-vpce", f"aws:RequestTag/{_TAG}": "true"}
    around = (account.arn("ec2", "vpc-endpoint/*"), _arn(account, f"vpc/{vpc_id}", owner), *beside)
    yield from (Need("ec2:CreateVpcEndpoint", arn, tags) for arn in around)


def _passing(role_arn: str, service: str) -> Need:
    return Need("iam:PassRole", role_arn, {"iam:PassedToService": f"{service}.amazonaws.com"})


def _arn(account: Account, resource: str, owner: str | None) -> str:
    """Return the ARN of an EC2 resource.

    A resource that is shared through AWS RAM has its owner's account in its ARN.
    """
    return f"arn:{account.partition}:ec2:{account.region}:{owner or account.id}:{resource}"
