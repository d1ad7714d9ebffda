"""What other people do in the account, with plain API calls."""

from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam


def make_foreign(cloud, kind, name, launch=None, **tags):
    """Someone else's resource of this name, made with plain API calls and settled. Returns its physical id.

    `launch` has more members for RunJobFlow, or for the compute resources of a Batch environment.
    """
    if kind.service == "ecs":
        listed = [{"key": key, "value": value} for key, value in tags.items()]
        made = cloud.ecs.create_cluster(clusterName=name, tags=listed)["cluster"]["clusterArn"]
    elif kind.service == "batch":
        subnet = cloud.ec2.describe_subnets()["Subnets"][0]
        in_vpc = [{"Name": "vpc-id", "Values": [subnet["VpcId"]]}]
        group = cloud.ec2.describe_security_groups(Filters=in_vpc)["SecurityGroups"][0]
        network = {"subnets": [subnet["SubnetId"]], "securityGroupIds": [group["GroupId"]]}
        made = cloud.batch.create_compute_environment(
            computeEnvironmentName=name,
            type="MANAGED",
            computeResources={"type": "FARGATE", "maxvCpus": 4, **network, **(launch or {})},
            **({"tags": tags} if tags else {}),
        )["computeEnvironmentArn"]
    else:
        _make_emr_roles(cloud)
        groups = [
            {"InstanceRole": role, "InstanceType": "m5.xlarge", "InstanceCount": 1} for role in ("MASTER", "CORE")
        ]
        made = cloud.emr.run_job_flow(
            Name=name,
            ReleaseLabel="emr-7.5.0",
            ServiceRole="emr-service",
            JobFlowRole="emr-nodes",
            Instances={
                "InstanceGroups": groups,
                "KeepJobFlowAliveWhenNoSteps": True,
                "EmrManagedMasterSecurityGroup": emr_groups(cloud)[0],
                "EmrManagedSlaveSecurityGroup": emr_groups(cloud)[1],
            },
            Tags=[{"Key": key, "Value": value} for key, value in tags.items()],
            **launch or {},
        )["JobFlowId"]
    cloud.clock.advance(1300)
    return made


def emr_groups(cloud):
    named = [{"Name": "group-name", "Values": ["emr-primary", "emr-core"]}]
    groups = cloud.ec2.describe_security_groups(Filters=named)["SecurityGroups"]
    return [group["GroupId"] for group in sorted(groups, key=lambda group: group["GroupName"], reverse=True)]


def _make_emr_roles(cloud):
    if emr_groups(cloud):
        return
    for role in ("emr-service", "emr-nodes"):
        cloud.iam.create_role(RoleName=role, AssumeRolePolicyDocument="{}")
    cloud.iam.create_instance_profile(InstanceProfileName="emr-nodes")
    cloud.iam.add_role_to_instance_profile(InstanceProfileName="emr-nodes", RoleName="emr-nodes")
    for name in ("emr-primary", "emr-core"):
        cloud.ec2.create_security_group(GroupName=name, Description=name)


def as_made_by_hand(cloud, kind):
    """The props with which a construct matches what `make_foreign` makes."""
    if kind.service != "emr":
        return {}
    _make_emr_roles(cloud)
    primary, core = emr_groups(cloud)
    return {
        "service_role": lambda kit: iam.Role.from_role_name(kit.stack, "Service", "emr-service"),
        "instance_role": lambda kit: iam.Role.from_role_name(kit.stack, "Nodes", "emr-nodes"),
        "instance_profile": lambda kit: iam.InstanceProfile.from_instance_profile_name(kit.stack, "P", "emr-nodes"),
        "primary_security_group": lambda kit: ec2.SecurityGroup.from_security_group_id(kit.stack, "A", primary),
        "core_security_group": lambda kit: ec2.SecurityGroup.from_security_group_id(kit.stack, "B", core),
    }


def add_tags(cloud, kind, physical_id, tags):
    if kind.service == "ecs":
        cloud.ecs.tag_resource(resourceArn=physical_id, tags=[{"key": k, "value": v} for k, v in tags.items()])
    elif kind.service == "batch":
        cloud.batch.tag_resource(resourceArn=physical_id, tags=tags)
    else:
        cloud.emr.add_tags(ResourceId=physical_id, Tags=[{"Key": k, "Value": v} for k, v in tags.items()])


def remove_tags(cloud, kind, physical_id, keys):
    if kind.service == "emr":
        cloud.emr.remove_tags(ResourceId=physical_id, TagKeys=list(keys))
    else:
        cloud.client(kind.service).untag_resource(resourceArn=physical_id, tagKeys=list(keys))


def delete_by_hand(cloud, kind, physical_id, *, wait=True):
    if kind.service == "ecs":
        cloud.ecs.delete_cluster(cluster=physical_id)
    elif kind.service == "batch":
        cloud.batch.update_compute_environment(computeEnvironment=physical_id, state="DISABLED")
        cloud.clock.advance(60)
        cloud.batch.delete_compute_environment(computeEnvironment=physical_id)
    else:
        cloud.emr.terminate_job_flows(JobFlowIds=[physical_id])
    cloud.clock.advance(300 if wait else 3)
