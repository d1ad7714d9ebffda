"""The values that each field of a Batch environment is tried with, and what the service must then show."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from aws_cdk import Duration
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam

from cdk_settle_testing import Timings
from tests.model.cases.story import Story, tags_story
from tests.support.batch_account import Account
from tests.support.kinds import describe_environment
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
        "spot_bid_percentage",
        ec2_environment,
        "computeResources.bidPercentage",
        (40, 40),
        (None, 100),
        replaces=True,
        always={**SPOT, "service_role": FIRST_ROLE},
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


def story(one):
    def stages(cloud):
        things = {}
        for props, shown in one.stages:
            declared = {**one.always, **props}
            for name, value in declared.items():
                if isinstance(value, Existing):
                    things[value] = things.get(value) or value.make(cloud, Account(cloud))
                    declared[name] = partial(value.imported, things=things)
            yield one.build(**declared), shown

    def check_writes(deployed, is_first):
        if not (is_first or one.replaces):
            (sent,) = updates(deployed)
            # The default allocation strategy follows the market.
            follows = {"computeResources.allocationStrategy"} if one.prop == "spot" else set()
            assert sent - follows == {"updatePolicy" if "updatePolicy" in one.path else one.path}

    return Story(one.prop, stages, shown_at(one.path), one.replaces, BRISK, check_writes)


def shown_at(path):
    return lambda cloud, deployed: at(describe_environment(cloud, deployed.arn), path)


def capacities(_cloud):
    return [(ec2_environment(), "EC2"), (unmanaged_environment(), None), (batch_environment(), "FARGATE")]


def resource_type(cloud, deployed):
    return describe_environment(cloud, deployed.arn).get("computeResources", {}).get("type")


def subnets(cloud, build=batch_environment):
    vpc_id, default, _ = Account(cloud).default_network()

    def environment(ids):
        return build(
            vpc=lambda kit: ec2.Vpc.from_vpc_attributes(kit.stack, "Vpc", vpc_id=vpc_id, availability_zones=["a"]),
            vpc_subnets=lambda kit: {"subnets": [ec2.Subnet.from_subnet_id(kit.stack, id, id) for id in ids]},
        )

    yield environment(default[:1]), default[:1]
    yield environment(default[1:3]), default[1:3]
    yield build(), default


def security_groups(cloud, build=batch_environment):
    things = {group: group.make(cloud, None) for group in one_of("group")}
    for group, id in things.items():
        yield build(security_groups=partial(group.imported, things=things)), [id]
    yield build(), Account(cloud).default_network()[2]


def template_versions(cloud):
    id = FIRST_TEMPLATE.make(cloud, None)["LaunchTemplate"]["LaunchTemplateId"]
    cloud.ec2.create_launch_template_version(LaunchTemplateId=id, LaunchTemplateData={"KeyName": "other"})
    for version in ("1", "2"):
        imported = partial(
            ec2.LaunchTemplate.from_launch_template_attributes, launch_template_id=id, version_number=version
        )
        declared = ec2_environment(launch_template=lambda kit, imported=imported: imported(kit.stack, "Template"))
        yield declared, {"launchTemplateId": id, "version": version}


FROZEN = partial(ec2_environment, **BEST_FIT)
BRISK = Timings(batch_creating=5, batch_updating=5, batch_deleting=5)
STORIES = [
    *map(story, ROWS),
    Story("capacity", capacities, resource_type, True, BRISK),
    Story("subnets", subnets, shown_at("computeResources.subnets"), False, BRISK),
    Story("security_groups", security_groups, shown_at("computeResources.securityGroupIds"), False, BRISK),
    Story("subnets", partial(subnets, build=FROZEN), shown_at("computeResources.subnets"), True, BRISK),
    Story(
        "security_groups",
        partial(security_groups, build=FROZEN),
        shown_at("computeResources.securityGroupIds"),
        True,
        BRISK,
    ),
    Story("launch_template", template_versions, shown_at("computeResources.launchTemplate"), False, BRISK),
    tags_story(batch_environment),
]
