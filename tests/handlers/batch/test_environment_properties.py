"""How the fields of a Batch environment act together. tests/model takes each through its life by itself."""

import pytest
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam

from tests.model.cases.batch import BEST_FIT, LINKED_ROLE
from tests.support.kinds import describe_environment
from tests.support.reconcile import assert_settled
from tests.support.stacks import live
from tests.support.templates import batch_environment, ec2_environment, unmanaged_environment


@pytest.mark.parametrize(
    ("build", "always", "replaces"),
    [(batch_environment, {}, False), (ec2_environment, {}, False), (ec2_environment, BEST_FIT, True)],
    ids=["fargate", "ec2", "best fit"],
)
def test_network_is_set_changed_and_reset_to_the_default_vpc(cloud, stack, account, build, always, replaces):
    def network(deployed):
        resources = describe_environment(cloud, deployed.arn)["computeResources"]
        return sorted(resources["subnets"]), resources["securityGroupIds"]

    def made(subnets, group):
        ids = {name: one.physical_id for name, one in stack.resources.items() if one.type.endswith(("Subnet", "Group"))}
        return tuple(sorted(id for name, id in ids.items() if name.startswith(start)) for start in (subnets, group))

    first = stack.create(build(**always, vpc=lambda kit: kit.vpc))
    assert network(first) == made("VpcPrivate", "ItSecurityGroup")

    public = ec2.SubnetSelection(subnet_type=ec2.SubnetType.PUBLIC)
    moved = {
        "vpc": lambda kit: kit.vpc,
        "vpc_subnets": public,
        "security_groups": lambda kit: [kit.security_group("Own")],
    }
    template = build(**always, **moved)
    second = stack.update(template)
    assert network(second) == made("VpcPublic", "Own")
    assert_settled(stack, template)

    third = stack.update(build(**always))
    assert network(third) == account.default_network()[1:]
    assert len({first.arn, second.arn, third.arn}) == (3 if replaces else 1)


def test_another_kind_of_capacity_replaces_the_environment(cloud, stack):
    for build, kind in [(batch_environment, "FARGATE"), (ec2_environment, "EC2"), (unmanaged_environment, None)]:
        deployed = stack.update(build())

        environment = describe_environment(cloud, deployed.arn)
        assert (environment.get("computeResources", {}).get("type"), live(cloud)) == (kind, [deployed.arn])
        assert deployed.attributes == {
            "ComputeEnvironmentName": environment["computeEnvironmentName"],
            "ComputeEnvironmentArn": environment["computeEnvironmentArn"],
            "EcsClusterArn": environment["ecsClusterArn"],
        }


def test_replacement_under_a_fixed_name_is_refused_by_property(stack):
    stack.create(batch_environment(compute_environment_name="jobs"))

    result = stack.refuse(batch_environment(compute_environment_name="jobs", spot=True))

    assert "changing spot would replace Batch compute environment jobs" in result.reason
    assert result.writes == []


def test_unmanaged_environment_can_name_the_service_linked_role(cloud, stack):
    created = stack.create(
        unmanaged_environment(service_role=lambda kit: iam.Role.from_role_arn(kit.stack, "R", LINKED_ROLE))
    )

    assert describe_environment(cloud, created.arn)["serviceRole"] == LINKED_ROLE


def test_vcpus_that_batch_has_scaled_to_are_left_alone(cloud, stack):
    created = stack.create(ec2_environment(min_vcpus=4, max_vcpus=64))
    cloud.faults.batch_scale(created.arn, 44)

    stack.update(ec2_environment(min_vcpus=0, max_vcpus=128))

    resources = describe_environment(cloud, created.arn)["computeResources"]
    assert [resources[f"{which}vCpus"] for which in ("min", "desired", "max")] == [0, 44, 128]
    assert_settled(stack, ec2_environment(min_vcpus=0, max_vcpus=128))


def test_edited_launch_template_reaches_the_environment(cloud, stack):
    def running(script):
        user_data = ec2.UserData.custom(script)
        return ec2_environment(launch_template=lambda kit: ec2.LaunchTemplate(kit.stack, "Nodes", user_data=user_data))

    created = stack.create(running("echo one"))
    stack.update(running("echo two"))

    assert describe_environment(cloud, created.arn)["computeResources"]["launchTemplate"]["version"] == "2"
