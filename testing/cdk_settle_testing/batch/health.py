"""Finds the reason why a compute environment becomes INVALID. Batch checks references after it accepts a request."""

from collections.abc import Iterator

from cdk_settle_testing.batch import managed_instances
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc
from cdk_settle_testing.iam.policy import Need

_LINKED_ROLE = "role/aws-service-role/batch.amazonaws.com/AWSServiceRoleForBatch"


def role_arn(account: Account, role: str | None) -> str:
    if role and role.startswith("arn:"):
        return role
    if not role or role == "AWSServiceRoleForBatch":
        return account.arn("iam", _LINKED_ROLE)
    return account.arn("iam", f"role/{role.lstrip('/')}")


def is_linked(arn: str) -> bool:
    return arn.endswith(_LINKED_ROLE)


def cannot_assume(arn: str) -> str:
    """Return the status reason that Batch gives for a role that is missing or has not propagated yet."""
    return (
        f"CLIENT_ERROR - User: batch.amazonaws.com is not authorized to perform: sts:AssumeRole on resource: {arn} "
        "(Service: AWSSecurityTokenService; Status Code: 403; Error Code: AccessDenied)"
    )


def role_problem(account: Account, arn: str) -> str | None:
    if is_linked(arn):
        return None
    role = account.neighbours.role(arn.rpartition("/")[2])
    return None if role and role["Arn"] == arn and account.has_propagated(role) else cannot_assume(arn)


def problem(account: Account, environment: Doc) -> str | None:
    if reason := role_problem(account, environment["serviceRole"]):
        return reason
    resources = environment.get("computeResources", {})
    if resources.get("type") == managed_instances.TYPE:
        resources = managed_instances.references(resources)
    if denied := account.first_denied(environment["serviceRole"], _needs(account, environment)):
        return f"CLIENT_ERROR - User: {environment['serviceRole']} is not authorized to perform: {denied.action}"
    vpcs = set()
    for subnet_id in resources.get("subnets", ()):
        if not (subnet := account.neighbours.subnet(subnet_id)):
            return f"CLIENT_ERROR - The subnet ID '{subnet_id}' does not exist"
        vpcs.add(subnet.vpc_id)
    for group_id in resources.get("securityGroupIds", ()):
        if not (vpc_id := account.neighbours.vpc_of_group(group_id)):
            return f"CLIENT_ERROR - The security group '{group_id}' does not exist"
        vpcs.add(vpc_id)
    if not account.neighbours.are_one_network(vpcs):
        return "CLIENT_ERROR - The security groups and subnets belong to different networks"
    if name := resources.get("instanceRole"):
        profile = account.neighbours.instance_profile(name.rpartition("/")[2])
        if not profile or ":role/" in name or not account.has_propagated(profile):
            return f"CLIENT_ERROR - Invalid IamInstanceProfile: {name}"
    template = resources.get("launchTemplate")
    templates = [template, *template.get("overrides", [])] if template else []
    return next(filter(None, (_template_problem(account, one) for one in templates)), None)


def _needs(account: Account, environment: Doc) -> Iterator[Need]:
    """Yield the permissions that Batch requires of a service role ("AWS Batch service IAM role" in the user guide)."""
    cluster = account.arn("ecs", f"cluster/{environment['computeEnvironmentName']}_Batch_id")
    yield from (Need(f"ecs:{action}", cluster) for action in ("CreateCluster", "DescribeClusters", "DeleteCluster"))
    resources = environment.get("computeResources", {})
    if resources:
        yield from (Need(f"ec2:Describe{what}", "*") for what in ("Subnets", "SecurityGroups"))
    if name := resources.get("instanceRole"):
        yield from (Need(action, "*") for action in ("ec2:RunInstances", "autoscaling:CreateAutoScalingGroup"))
        for role in (account.neighbours.instance_profile(name.rpartition("/")[2]) or {}).get("RoleArns", ()):
            yield Need("iam:PassRole", role, {"iam:PassedToService": "ec2.amazonaws.com"})


def _template_problem(account: Account, template: Doc) -> str | None:
    template_id, name = template.get("launchTemplateId"), template.get("launchTemplateName")
    latest = account.neighbours.launch_template_versions(template_id, name)
    if latest is None:
        return f"CLIENT_ERROR - The specified launch template, {template_id or name}, does not exist"
    version = template.get("version", "$Default")
    if version not in ("$Default", "$Latest") and not (version.isdecimal() and 1 <= int(version) <= latest):
        return f"CLIENT_ERROR - Could not find launch template version {version} for template {template_id or name}"
    return None
