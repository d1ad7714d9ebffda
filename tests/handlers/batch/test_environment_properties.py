"""Each property of a compute environment is set, changed and removed, and Batch shows it every time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import pytest
from aws_cdk import Duration
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam

from tests.support.kinds import describe_environment
from tests.support.reconcile import assert_settled
from tests.support.stacks import live
from tests.support.templates import batch_environment, ec2_environment, unmanaged_environment

ROLE = "arn:aws:iam::000000000000:role/"
LINKED_ROLE = ROLE + "aws-service-role/batch.amazonaws.com/AWSServiceRoleForBatch"
Strategy, Image = batch.AllocationStrategy, batch.EcsMachineImageType


@dataclass
class Row:
    """A property's way through `stages` of (props, what Batch then shows at `path`). The last one removes it."""

    prop: str
    build: Callable
    path: str
    stages: list
    replaces: bool = False
    always: dict = field(default_factory=dict)

    def __str__(self):
        return "-".join([self.build.construct.__name__, self.prop, *self.always])


def row(prop, build, path, *stages, **options):
    return Row(
        prop, build, path, [({} if value is None else {prop: value}, shown) for value, shown in stages], **options
    )


@dataclass(frozen=True)
class Existing:
    """A prop that refers to something in the account, which the test makes first."""

    kind: str
    name: str

    def imported(self, kit, things):
        stack, id, found = kit.stack, f"{self.kind}-{self.name}", things[self]
        if self.kind == "role":
            return iam.Role.from_role_arn(stack, id, found)
        if self.kind == "group":
            return [ec2.SecurityGroup.from_security_group_id(stack, id, found)]
        if self.kind == "template":
            return ec2.LaunchTemplate.from_launch_template_attributes(stack, id, launch_template_name=self.name)
        role = iam.Role.from_role_name(stack, f"{id}-role", f"nodes-{self.name}")
        return iam.InstanceProfile.from_instance_profile_attributes(stack, id, instance_profile_arn=found, role=role)

    def make(self, cloud, account):
        if self.kind == "role":
            return account.role(self.name)
        if self.kind == "group":
            return cloud.ec2.create_security_group(GroupName=self.name, Description=self.name)["GroupId"]
        if self.kind == "template":
            return cloud.ec2.create_launch_template(LaunchTemplateName=self.name, LaunchTemplateData={"KeyName": "k"})
        account.role(f"nodes-{self.name}")
        arn = cloud.iam.create_instance_profile(InstanceProfileName=self.name)["InstanceProfile"]["Arn"]
        cloud.iam.add_role_to_instance_profile(InstanceProfileName=self.name, RoleName=f"nodes-{self.name}")
        return arn


def one_of(kind):
    return Existing(kind, "first"), Existing(kind, "second")


class StartingWith(str):
    def __eq__(self, other):
        return other.startswith(str(self))


FIRST_ROLE, SECOND_ROLE = one_of("role")
FIRST_TEMPLATE, SECOND_TEMPLATE = one_of("template")
FIRST_PROFILE, SECOND_PROFILE = one_of("profile")
BEST_FIT = {"allocation_strategy": Strategy.BEST_FIT}
SPOT = {"spot": True}


def instance_rows(**options):
    """What Batch changes in place only under its service-linked role, and never for BEST_FIT."""
    named = [{"launchTemplateName": name, "version": "$Default"} for name in ("first", "second")]
    images = [[{"imageType": image}] for image in ("ECS_AL2", "ECS_AL2023_NVIDIA", "ECS_AL2023")]
    ec2_row = partial(row, **options)
    return [
        ec2_row(
            "instance_types",
            ec2_environment,
            "computeResources.instanceTypes",
            (["m6i", ec2.InstanceType("c6i.large")], ["c6i.large", "m6i"]),
            (["c7g"], ["c7g"]),
            (None, ["default_x86_64"]),
        ),
        ec2_row(
            "launch_template",
            ec2_environment,
            "computeResources.launchTemplate",
            (FIRST_TEMPLATE, named[0]),
            (SECOND_TEMPLATE, named[1]),
            (None, None),
        ),
        ec2_row(
            "image_type",
            ec2_environment,
            "computeResources.ec2Configuration",
            (Image.ECS_AL2, images[0]),
            (Image.ECS_AL2023_NVIDIA, images[1]),
            (None, images[2]),
        ),
        ec2_row(
            "instance_profile",
            ec2_environment,
            "computeResources.instanceRole",
            (FIRST_PROFILE, "first"),
            (SECOND_PROFILE, "second"),
            (None, StartingWith("App-ItInstanceProfile")),
        ),
        ec2_row(
            "instance_tags",
            ec2_environment,
            "computeResources.tags",
            ({"team": "a", "Name": "node"}, {"team": "a", "Name": "node"}),
            ({"team": "b"}, {"team": "b"}),
            (None, {}),
        ),
    ]


ROWS = [
    row("compute_environment_name", batch_environment, "computeEnvironmentName", ("a", "a"), ("b", "b"), replaces=True),
    row("spot", batch_environment, "computeResources.type", (True, "FARGATE_SPOT"), (None, "FARGATE"), replaces=True),
    row("enabled", batch_environment, "state", (False, "DISABLED"), (None, "ENABLED"), (False, "DISABLED")),
    row("max_vcpus", batch_environment, "computeResources.maxvCpus", (128, 128), (256, 256), (None, 4)),
    row("service_role", batch_environment, "serviceRole", (FIRST_ROLE, ROLE + "first"), (SECOND_ROLE, ROLE + "second")),
    row(
        "service_role",
        batch_environment,
        "serviceRole",
        (FIRST_ROLE, ROLE + "first"),
        (None, LINKED_ROLE),
        replaces=True,
    ),
    row("unmanaged_vcpus", unmanaged_environment, "unmanagedvCpus", (8, 8), (0, 0), (None, 4)),
    row(
        "service_role",
        unmanaged_environment,
        "serviceRole",
        (FIRST_ROLE, ROLE + "first"),
        (None, StartingWith(ROLE + "App-It")),
    ),
    row("min_vcpus", ec2_environment, "computeResources.minvCpus", (2, 2), (4, 4), (None, 0), always=BEST_FIT),
    row("spot", ec2_environment, "computeResources.type", (True, "SPOT"), (None, "EC2")),
    row(
        "spot",
        ec2_environment,
        "computeResources.type",
        (True, "SPOT"),
        (None, "EC2"),
        replaces=True,
        always={"service_role": FIRST_ROLE},
    ),
    row(
        "spot_bid_percentage",
        ec2_environment,
        "computeResources.bidPercentage",
        (40, 40),
        (60, 60),
        (None, 100),
        always=SPOT,
    ),
    row(
        "allocation_strategy",
        ec2_environment,
        "computeResources.allocationStrategy",
        (Strategy.SPOT_CAPACITY_OPTIMIZED, "SPOT_CAPACITY_OPTIMIZED"),
        (Strategy.BEST_FIT_PROGRESSIVE, "BEST_FIT_PROGRESSIVE"),
        (None, "SPOT_PRICE_CAPACITY_OPTIMIZED"),
        always=SPOT,
    ),
    row(
        "allocation_strategy",
        ec2_environment,
        "computeResources.allocationStrategy",
        (Strategy.BEST_FIT, "BEST_FIT"),
        (None, "BEST_FIT_PROGRESSIVE"),
        (Strategy.BEST_FIT, "BEST_FIT"),
        replaces=True,
    ),
    row("terminate_on_update", ec2_environment, "updatePolicy.terminateJobsOnUpdate", (True, True), (None, False)),
    row(
        "update_timeout",
        ec2_environment,
        "updatePolicy.jobExecutionTimeoutMinutes",
        (Duration.minutes(5), 5),
        (Duration.hours(2), 120),
        (None, 30),
    ),
    *instance_rows(),
    *instance_rows(replaces=True, always=BEST_FIT),
]


def at(document, path):
    for key in path.split("."):
        document = document.get(key)
    return document


def updates(deployed):
    """The fields of each UpdateComputeEnvironment, such as computeResources.maxvCpus."""
    sent = [call.params for call in deployed.result.writes if call.operation == "UpdateComputeEnvironment"]
    return [
        {f"computeResources.{name}" for name in params.get("computeResources", ())}
        | params.keys() - {"computeEnvironment", "computeResources"}
        for params in sent
    ]


@pytest.mark.slow
@pytest.mark.parametrize("one", ROWS, ids=str)
def test_property_is_set_changed_and_reset(cloud, stack, account, one):
    things, before = {}, None
    for props, shown in one.stages:
        declared = {**one.always, **props}
        for name, value in declared.items():
            if isinstance(value, Existing):
                things[value] = things.get(value) or value.make(cloud, account)
                declared[name] = partial(value.imported, things=things)

        template = one.build(**declared)
        deployed = stack.update(template)

        assert shown == at(describe_environment(cloud, deployed.arn), one.path)
        assert live(cloud) == [deployed.arn]
        if before:
            assert (deployed.arn != before.arn) == one.replaces
        if before and not one.replaces:
            (sent,) = updates(deployed)
            # The default allocation strategy follows the market.
            follows = {"computeResources.allocationStrategy"} if one.prop == "spot" else set()
            assert sent - follows == {"updatePolicy" if "updatePolicy" in one.path else one.path}
        assert_settled(stack, template)
        before = deployed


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
