"""The values that each field of a Batch environment is tried with, and what the service must then show."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import jsii
from aws_cdk import Duration, Size
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_iam as iam

from cdk_settle import BatchCapacityReservations, BatchEc2Environment, BatchInstanceOptions, BatchLaunchTemplateOverride
from cdk_settle_testing import Timings
from tests.model.cases.story import Story, tags_story
from tests.support.batch_account import Account
from tests.support.kinds import describe_environment
from tests.support.stacks import live
from tests.support.templates import (
    batch_environment,
    ec2_environment,
    eks_environment,
    managed_instances_environment,
    synth,
    unmanaged_environment,
)

ROLE = "arn:aws:iam::000000000000:role/"
PROFILE = "arn:aws:iam::000000000000:instance-profile/"
EKS_CLUSTER = "arn:aws:eks:us-east-1:000000000000:cluster/"
AMI = "ami-0123456789abcdef0"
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
    of_field: str | None = None
    """The model's field, where the prop has another name."""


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
    images = [[{"imageType": image}] for image in ("ECS_AL2023", "ECS_AL2023_NVIDIA")]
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
            (Image.ECS_AL2023, images[0]),
            (Image.ECS_AL2023_NVIDIA, images[1]),
            (None, images[0]),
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


def imported(method, name):
    return lambda kit: method(kit.stack, name, name)


@jsii.implements(ec2.IMachineImage)
class CustomAmi:
    def get_image(self, _scope):
        return ec2.MachineImageConfig(
            image_id=AMI, os_type=ec2.OperatingSystemType.LINUX, user_data=ec2.UserData.for_linux()
        )


def settings_of_instances(**options):
    """Like `instance_rows`, for what is left as it is until it is declared."""
    ec2_row = partial(row, **options)
    keys, groups = (
        [imported(method, name) for name in ("first", "second")]
        for method in (ec2.KeyPair.from_key_pair_name, ec2.PlacementGroup.from_placement_group_name)
    )
    two_images = [batch.EcsMachineImage(image_type=Image.ECS_AL2023_NVIDIA), batch.EcsMachineImage(image=CustomAmi())]
    return [
        ec2_row(
            "key_pair",
            ec2_environment,
            "computeResources.ec2KeyPair",
            (keys[0], "first"),
            (keys[1], "second"),
            (None, None),
        ),
        ec2_row(
            "placement_group",
            ec2_environment,
            "computeResources.placementGroup",
            (groups[0], "first"),
            (groups[1], "second"),
            (None, None),
        ),
        ec2_row(
            "images",
            ec2_environment,
            "computeResources.ec2Configuration",
            (two_images[:1], [{"imageType": "ECS_AL2023_NVIDIA"}]),
            (two_images, [{"imageType": "ECS_AL2023_NVIDIA"}, {"imageType": "ECS_AL2023", "imageIdOverride": AMI}]),
            (None, [{"imageType": "ECS_AL2023"}]),
        ),
    ]


def provider_row(prop, path, *stages, **options):
    return row(
        prop, managed_instances_environment, f"computeResources.managedInstancesProvider.{path}", *stages, **options
    )


def option_row(option, path, *stages, **options):
    given = [(None if value is None else BatchInstanceOptions(**{option: value}), shown) for value, shown in stages]
    return provider_row("instance_options", f"instanceLaunchTemplate.{path}", *given, of_field=option, **options)


RESERVATIONS = "arn:aws:resource-groups:us-east-1:000000000000:group/reserved"
MANAGED_INSTANCES_ROWS = [
    provider_row(
        "infrastructure_role",
        "infrastructureRoleArn",
        (FIRST_ROLE, ROLE + "first"),
        (None, StartingWith(ROLE + "App-It")),
    ),
    provider_row(
        "instance_profile",
        "instanceLaunchTemplate.ec2InstanceProfileArn",
        (FIRST_PROFILE, PROFILE + "first"),
        (None, StartingWith(PROFILE + "App-It")),
        of_field="provider_instance_profile",
    ),
    provider_row(
        "spot",
        "instanceLaunchTemplate.capacityOptionType",
        (True, "SPOT"),
        (None, "ON_DEMAND"),
        replaces=True,
        of_field="provider_spot",
    ),
    provider_row(
        "allowed_instance_types",
        "instanceLaunchTemplate.instanceRequirements",
        (["g5", ec2.InstanceType("m6i.large")], {"allowedInstanceTypes": ["g5", "m6i.large"]}),
        (["c7g"], {"allowedInstanceTypes": ["c7g"]}),
        (None, None),
    ),
    provider_row(
        "scale_in_after",
        "infrastructureOptimization",
        ("NEVER", {"scaleInAfter": -1}),
        (Duration.seconds(0), {"scaleInAfter": 0}),
        (None, None),
    ),
    provider_row(
        "propagate_tags",
        "propagateTags",
        (ecs.PropagateManagedInstancesTags.CAPACITY_PROVIDER, "CAPACITY_PROVIDER"),
        (None, "NONE"),
    ),
    row(
        "capacity_tags",
        managed_instances_environment,
        "computeResources.capacityTags",
        ({"team": "a", "shift": "night"}, {"team": "a", "shift": "night"}),
        (None, {"settle:capacity-tags": "none"}),
        ({"team": "b"}, {"team": "b"}),
    ),
    option_row(
        "storage_size",
        "storageConfiguration",
        (Size.gibibytes(100), {"storageSizeGiB": 100}),
        (Size.tebibytes(1), {"storageSizeGiB": 1024}),
        (None, None),
    ),
    option_row("use_local_storage", "localStorageConfiguration.useLocalStorage", (True, True), (None, False)),
    option_row("monitoring", "monitoring", (ecs.InstanceMonitoring.DETAILED, "DETAILED"), (None, "BASIC")),
    option_row("instance_metadata_tags_propagation", "instanceMetadataTagsPropagation", (True, True), (None, False)),
    option_row("fips_enabled", "fipsEnabled", (True, True), (None, None), replaces=True),
    option_row(
        "capacity_reservations",
        "capacityReservations",
        (
            BatchCapacityReservations("RESERVATIONS_ONLY", RESERVATIONS),
            {"reservationPreference": "RESERVATIONS_ONLY", "reservationGroupArn": RESERVATIONS},
        ),
        (BatchCapacityReservations("RESERVATIONS_FIRST"), {"reservationPreference": "RESERVATIONS_FIRST"}),
        (None, None),
    ),
]
EKS_ROWS = [
    row(
        "eks_cluster",
        eks_environment,
        "eksConfiguration.eksClusterArn",
        (lambda kit: kit.eks_cluster("other"), EKS_CLUSTER + "other"),
        (None, EKS_CLUSTER + "jobs"),
        replaces=True,
    ),
    row(
        "kubernetes_namespace",
        eks_environment,
        "eksConfiguration.kubernetesNamespace",
        ("a", "a"),
        ("b", "b"),
        replaces=True,
    ),
    row(
        "access_entry",
        eks_environment,
        "eksConfiguration.accessEntry",
        ("ENABLED", {"desiredState": "ENABLED", "status": "ACTIVE"}),
        ("DISABLED", {"desiredState": "DISABLED", "status": "INACTIVE"}),
        (None, {"desiredState": "INHERIT_FROM_CLUSTER", "status": "INACTIVE"}),
    ),
    row(
        "kubernetes_version",
        eks_environment,
        "computeResources.ec2Configuration",
        *(
            (version, [{"imageType": "EKS_AL2023_NVIDIA", "imageKubernetesVersion": version or "1.37"}])
            for version in ("1.33", "1.34", None)
        ),
        always={"instance_types": ["g5"]},
        of_field="images",
    ),
    row(
        "userdata_type",
        eks_environment,
        "computeResources.launchTemplate.userdataType",
        ("EKS_NODEADM", "EKS_NODEADM"),
        (None, "EKS_BOOTSTRAP_SH"),
        always={"launch_template": FIRST_TEMPLATE},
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
        (None, 7200),
    ),
    *instance_rows(),
    *instance_rows(replaces=True, always=BEST_FIT),
    *settings_of_instances(),
    *settings_of_instances(replaces=True, always=BEST_FIT),
    row(
        "instance_types",
        ec2_environment,
        "computeResources.instanceTypes",
        (["m7a", "c6i"], ["m7a", "c6i"]),
        (["c6i", "m7a"], ["c6i", "m7a"]),
        always={"allocation_strategy": "BEST_FIT_PROGRESSIVE_ORDERED"},
        of_field="ordered_instance_types",
    ),
    row(
        "spot_fleet_role",
        ec2_environment,
        "computeResources.spotIamFleetRole",
        (FIRST_ROLE, ROLE + "first"),
        (None, StartingWith(ROLE + "App-ItSpotFleetRole")),
        replaces=True,
        always={**SPOT, **BEST_FIT},
    ),
    row(
        "min_scale_down_delay",
        ec2_environment,
        "computeResources.scalingPolicy.minScaleDownDelayMinutes",
        (Duration.minutes(20), 20),
        (Duration.days(7), 10080),
        (None, 0),
        always=BEST_FIT,
    ),
    row(
        "container_insights",
        batch_environment,
        "ecsSettings.containerInsights",
        (ecs.ContainerInsights.ENABLED, "ENABLED"),
        (ecs.ContainerInsights.ENHANCED, "ENHANCED"),
        (None, "DISABLED"),
    ),
    # The usual builders take `context` for CDK's.
    row(
        "context",
        lambda **props: synth(lambda kit: kit.add(BatchEc2Environment, **props)),
        "context",
        ("a", "a"),
        ("b", "b"),
        (None, ""),
    ),
    *EKS_ROWS,
    *MANAGED_INSTANCES_ROWS,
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
            # A change that needs new instances says how long it may wait for jobs.
            follows |= {"updatePolicy"} if one.path.startswith("computeResources") else set()
            depth = 2 if one.path.startswith("computeResources") else 1
            assert sent - follows == {".".join(one.path.split(".")[:depth])}

    return Story(one.of_field or one.prop, stages, shown_at(one.path), one.replaces, BRISK, check_writes)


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


def provider_subnets(cloud):
    return islice(subnets(cloud, managed_instances_environment), 2)


def provider_security_groups(cloud):
    vpc_id, default, _ = Account(cloud).default_network()
    network = {"vpc_id": vpc_id, "availability_zones": ["a"], "private_subnet_ids": default[:1]}
    build = partial(
        managed_instances_environment, vpc=lambda kit: ec2.Vpc.from_vpc_attributes(kit.stack, "Vpc", **network)
    )
    return islice(security_groups(cloud, build), 2)


def template_overrides(cloud, **always):
    ids = [one.make(cloud, None)["LaunchTemplate"]["LaunchTemplateId"] for one in one_of("template")]

    def environment(targets=(), userdata_type=None, **reference):
        def overrides(kit):
            template = ec2.LaunchTemplate.from_launch_template_attributes(kit.stack, "Override", **reference)
            return [BatchLaunchTemplateOverride(template, targets, userdata_type)]

        return ec2_environment(
            instance_types=["m6i", "c6i"],
            launch_template=partial(FIRST_TEMPLATE.imported, things={FIRST_TEMPLATE: None}),
            launch_template_overrides=overrides if targets else None,
            **always,
        )

    by_name = {"launchTemplateName": "second", "version": "$Default", "targetInstanceTypes": ["c6i"]}
    by_id = {
        "launchTemplateId": ids[1],
        "version": "1",
        "targetInstanceTypes": ["m6i.large"],
        "userdataType": "EKS_NODEADM",
    }
    yield environment(["c6i"], launch_template_name="second"), [by_name]
    yield environment(["m6i.large"], "EKS_NODEADM", launch_template_id=ids[1], version_number="1"), [by_id]
    yield environment(), None if always else []


def latest_image(cloud):
    """Each deploy but the first finds the image outdated."""
    stages = [
        ({"update_to_latest_image_version": True}, "LATEST"),
        ({"update_to_latest_image_version": True, "max_vcpus": 8}, "UPDATE_AVAILABLE"),
        ({"update_to_latest_image_version": True, "instance_types": ["m6i"]}, "LATEST"),
        ({"instance_types": ["c6i"]}, "UPDATE_AVAILABLE"),
    ]
    yield ec2_environment(), None
    for props, status in stages:
        cloud.faults.batch_image_is_outdated(*live(cloud))
        yield ec2_environment(**props), status


def image_status(cloud, deployed):
    (image,) = describe_environment(cloud, deployed.arn)["computeResources"]["ec2Configuration"]
    return image.get("batchImageStatus")


NETWORK = "computeResources.managedInstancesProvider.instanceLaunchTemplate.networkConfiguration"
OVERRIDES = shown_at("computeResources.launchTemplate.overrides")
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
    Story("launch_template_overrides", template_overrides, OVERRIDES, False, BRISK),
    Story("launch_template_overrides", partial(template_overrides, **BEST_FIT), OVERRIDES, True, BRISK),
    Story("update_to_latest_image_version", latest_image, image_status, False, BRISK),
    Story("provider_subnets", provider_subnets, shown_at(f"{NETWORK}.subnets"), False, BRISK),
    Story("provider_security_groups", provider_security_groups, shown_at(f"{NETWORK}.securityGroups"), False, BRISK),
    tags_story(batch_environment),
]
