"""Tests native resource types, by reading the resources back from their services."""

import pytest
from botocore.exceptions import ClientError

from cdk_settle_testing import Timings
from tests.testing.deployments.toy import native, role, system_tags

VPC = {"VpcId": {"Ref": "Vpc"}}
NETWORK = {
    "Vpc": native("EC2::VPC", CidrBlock="10.0.0.0/16"),
    "Subnet": native("EC2::Subnet", CidrBlock="10.0.0.0/24", **VPC),
    "One": native("EC2::SecurityGroup", GroupDescription="one", Tags=[{"Key": "k", "Value": "v"}], **VPC),
    "Two": native("EC2::SecurityGroup", GroupDescription="two", **VPC),
}


def test_a_public_network_comes_and_goes(cloud, stack):
    table = {"RouteTableId": {"Ref": "Table"}}
    rule = {"IpProtocol": "tcp", "FromPort": 9443, "ToPort": 9443, "SourceSecurityGroupId": {"Ref": "Two"}}
    resources = NETWORK | {
        "Gateway": native("EC2::InternetGateway"),
        "Table": native("EC2::RouteTable", **VPC),
        "Link": native("EC2::SubnetRouteTableAssociation", SubnetId={"Ref": "Subnet"}, **table),
        "Route": native("EC2::Route", GatewayId={"Ref": "Gateway"}, DestinationCidrBlock="0.0.0.0/0", **table),
        "Rule": native("EC2::SecurityGroupIngress", GroupId={"Fn::GetAtt": ["One", "GroupId"]}, **rule),
    }
    assert stack.deploy({"Resources": resources}).failures == []

    vpc_id = stack.physical_id("Vpc")
    [group] = cloud.ec2.describe_security_groups(GroupIds=[stack.physical_id("One")])["SecurityGroups"]
    assert {tag["Key"]: tag["Value"] for tag in group["Tags"]} == {"k": "v", **system_tags(stack, "One")}
    assert group["IpPermissions"][0]["FromPort"] == 9443
    by_subnet = [{"Name": "association.subnet-id", "Values": [stack.physical_id("Subnet")]}]
    [table] = cloud.ec2.describe_route_tables(Filters=by_subnet)["RouteTables"]
    assert stack.physical_id("Gateway") in [route.get("GatewayId") for route in table["Routes"]]

    assert stack.destroy().failures == []
    with pytest.raises(ClientError, match="NotFound"):
        cloud.ec2.describe_vpcs(VpcIds=[vpc_id])


def test_groups_that_refer_to_each_other_fail_the_delete(cloud, stack):
    stack.deploy({"Resources": NETWORK})
    for group, peer in (("One", "Two"), ("Two", "One")):
        rule = {"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": stack.physical_id(peer)}]}
        cloud.ec2.authorize_security_group_ingress(GroupId=stack.physical_id(group), IpPermissions=[rule])
    result = stack.destroy()

    assert (result.status, sorted(stack.resources)) == ("DELETE_FAILED", ["One", "Two", "Vpc"])
    assert "DependencyViolation" in result.reason


def test_a_launch_template_gains_versions(cloud, stack):
    for data in ("b25l", "dHdv"):
        stack.deploy({"Resources": {"It": native("EC2::LaunchTemplate", LaunchTemplateData={"UserData": data})}})

    latest = stack.attributes("It")["LatestVersionNumber"]
    reply = cloud.ec2.describe_launch_template_versions(LaunchTemplateId=stack.physical_id("It"), Versions=[latest])
    assert (latest, reply["LaunchTemplateVersions"][0]["LaunchTemplateData"]["UserData"]) == ("2", "dHdv")
    assert stack.destroy().ok


def test_only_roles_that_the_cloud_looks_at_are_made_in_it(cloud, stack):
    managed = ["arn:aws:iam::aws:policy/service-role/AmazonEC2ContainerServiceforEC2Role"]
    profile = native("IAM::InstanceProfile", Roles=[{"Ref": "Node"}])
    stack.deploy({"Resources": {"Own": role("lambda"), "Node": role("ec2", ManagedPolicyArns=managed), "It": profile}})

    assert [each["Arn"] for each in cloud.iam.list_roles()["Roles"]] == [stack.attributes("Node")["Arn"]]
    assert stack.destroy().ok
    assert cloud.iam.list_roles()["Roles"] == cloud.iam.list_instance_profiles()["InstanceProfiles"] == []


def test_a_job_queue_is_awaited(cloud, stack):
    stack.deploy({"Resources": NETWORK})
    compute = {"subnets": [stack.physical_id("Subnet")], "securityGroupIds": [stack.physical_id("One")]}
    arn = cloud.batch.create_compute_environment(
        computeEnvironmentName="jobs", type="MANAGED", computeResources={"type": "FARGATE", "maxvCpus": 4, **compute}
    )["computeEnvironmentArn"]
    cloud.timings = Timings.instant(batch_queue=60)
    for priority in (1, 2):
        order = [{"Order": 1, "ComputeEnvironment": arn}]
        queue = native("Batch::JobQueue", Priority=priority, ComputeEnvironmentOrder=order)
        assert stack.deploy({"Resources": NETWORK | {"Queue": queue}}).duration > 60
        [live] = cloud.batch.describe_job_queues()["jobQueues"]
        assert (live["status"], live["priority"]) == ("VALID", priority)

    assert stack.deploy({"Resources": NETWORK}).failures == []
    assert {queue["status"] for queue in cloud.batch.describe_job_queues()["jobQueues"]} <= {"DELETED"}


def test_capacity_providers_and_security_configurations(cloud, stack):
    resources = {
        "Group": native("AutoScaling::AutoScalingGroup"),
        "Provider": native("ECS::CapacityProvider", AutoScalingGroupProvider={"AutoScalingGroupArn": {"Ref": "Group"}}),
        "Security": native("EMR::SecurityConfiguration", Name="safe", SecurityConfiguration={"A": 1}),
    }
    assert stack.deploy({"Resources": resources}).failures == []

    providers = cloud.ecs.describe_capacity_providers(capacityProviders=[stack.physical_id("Provider")])
    assert providers["capacityProviders"][0]["status"] == "ACTIVE"
    assert cloud.emr.describe_security_configuration(Name="safe")["SecurityConfiguration"] == '{"A": 1}'
    assert stack.destroy().ok
    with pytest.raises(ClientError, match="does not exist"):
        cloud.emr.describe_security_configuration(Name="safe")


def test_a_named_resource_cannot_be_replaced_under_its_name(cloud, stack):
    for number in (1, 2):
        security = native("EMR::SecurityConfiguration", Name="safe", SecurityConfiguration={"A": number})
        result = stack.deploy({"Resources": {"It": security}})

    assert (result.status, "Rename safe" in result.reason) == ("UPDATE_ROLLBACK_COMPLETE", True)
    assert cloud.emr.describe_security_configuration(Name="safe")["SecurityConfiguration"] == '{"A": 1}'


def test_a_replacement_that_fails_leaves_the_original_alone(stack):
    stack.deploy({"Resources": NETWORK})
    subnet = stack.physical_id("Subnet")

    result = stack.deploy({"Resources": NETWORK | {"Subnet": native("EC2::Subnet", CidrBlock="11.0.0.0/24", **VPC)}})

    assert (result.status, stack.physical_id("Subnet")) == ("UPDATE_ROLLBACK_COMPLETE", subnet)


def test_the_stacks_tags_reach_a_resource_unless_it_has_its_own(cloud, stack):
    stack.deploy({"Resources": NETWORK}, tags={"k": "of the stack", "old": "1"})
    stack.deploy({"Resources": NETWORK}, tags={"k": "of the stack", "new": "1"})

    [group] = cloud.ec2.describe_security_groups(GroupIds=[stack.physical_id("One")])["SecurityGroups"]
    assert {tag["Key"]: tag["Value"] for tag in group["Tags"]} == {"k": "v", "new": "1", **system_tags(stack, "One")}


def test_with_all_native_types_a_template_reads_parameter_store(cloud, world, stack):
    world.all_native_types = True
    cloud.client("ssm").put_parameter(Name="/colour", Type="String", Value="blue")
    value = {"Fn::Join": ["-", [{"Ref": "Colour"}, "{{resolve:ssm:/colour}}"]]}
    body = {
        "Parameters": {"Colour": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": "/colour"}},
        "Resources": {"It": native("SSM::Parameter", Name="/copy", Type="String", Value=value)},
    }

    assert stack.deploy(body).ok
    assert cloud.client("ssm").get_parameter(Name="/copy")["Parameter"]["Value"] == "blue-blue"
