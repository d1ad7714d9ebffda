"""Test values for each field of a Batch compute environment, with the values that Batch must then report."""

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
from tests.model.cases.story import FieldScenario, tags_scenario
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
class PropCase:
    """The deploys that test one prop. Each stage has the props and the value that Batch must report at `path`."""

    prop: str
    build: Callable
    path: str
    stages: list
    replaces: bool = False
    always: dict = field(default_factory=dict)
    of_field: str | None = None
    """The name of the model's field, if it differs from the prop's name."""


def prop_case(prop, build, path, *stages, **options):
    return PropCase(
        prop, build, path, [({} if value is None else {prop: value}, shown) for value, shown in stages], **options
    )


@dataclass(frozen=True)
class ExistingResource:
    """A role, security group, launch template or instance profile that the test creates before the deploy."""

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


def two_existing(kind):
    return ExistingResource(kind, "first"), ExistingResource(kind, "second")


class StartingWith(str):
    def __eq__(self, other):
        return other.startswith(str(self))


FIRST_ROLE, SECOND_ROLE = two_existing("role")
FIRST_TEMPLATE, SECOND_TEMPLATE = two_existing("template")
FIRST_PROFILE, SECOND_PROFILE = two_existing("profile")
BEST_FIT = {"allocation_strategy": Strategy.BEST_FIT}
SPOT = {"spot": True}


def instance_cases(**options):
    """Return cases for the settings that Batch updates only with its service-linked role and without BEST_FIT."""
    named = [{"launchTemplateName": name, "version": "$Default"} for name in ("first", "second")]
    images = [[{"imageType": image}] for image in ("ECS_AL2023", "ECS_AL2023_NVIDIA")]
    ec2_row = partial(prop_case, **options)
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


def optional_instance_cases(**options):
    """Return cases for the instance settings that the provider leaves alone until the stack declares them."""
    ec2_row = partial(prop_case, **options)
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


def provider_case(prop, path, *stages, **options):
    return prop_case(
        prop, managed_instances_environment, f"computeResources.managedInstancesProvider.{path}", *stages, **options
    )


def option_case(option, path, *stages, **options):
    given = [(None if value is None else BatchInstanceOptions(**{option: value}), shown) for value, shown in stages]
    return provider_case("instance_options", f"instanceLaunchTemplate.{path}", *given, of_field=option, **options)


RESERVATIONS = "arn:aws:resource-groups:us-east-1:000000000000:group/reserved"
MANAGED_INSTANCES_CASES = [
    provider_case(
        "infrastructure_role",
        "infrastructureRoleArn",
        (FIRST_ROLE, ROLE + "first"),
        (None, StartingWith(ROLE + "App-It")),
    ),
    provider_case(
        "instance_profile",
        "instanceLaunchTemplate.ec2InstanceProfileArn",
        (FIRST_PROFILE, PROFILE + "first"),
        (None, StartingWith(PROFILE + "App-It")),
        of_field="provider_instance_profile",
    ),
    provider_case(
        "spot",
        "instanceLaunchTemplate.capacityOptionType",
        (True, "SPOT"),
        (None, "ON_DEMAND"),
        replaces=True,
        of_field="provider_spot",
    ),
    provider_case(
        "allowed_instance_types",
        "instanceLaunchTemplate.instanceRequirements",
        (["g5", ec2.InstanceType("m6i.large")], {"allowedInstanceTypes": ["g5", "m6i.large"]}),
        (["c7g"], {"allowedInstanceTypes": ["c7g"]}),
        (None, None),
    ),
    provider_case(
        "scale_in_after",
        "infrastructureOptimization",
        ("NEVER", {"scaleInAfter": -1}),
        (Duration.seconds(0), {"scaleInAfter": 0}),
        (None, None),
    ),
    provider_case(
        "propagate_tags",
        "propagateTags",
        (ecs.PropagateManagedInstancesTags.CAPACITY_PROVIDER, "CAPACITY_PROVIDER"),
        (None, "NONE"),
    ),
    prop_case(
        "capacity_tags",
        managed_instances_environment,
        "computeResources.capacityTags",
        ({"team": "a", "shift": "night"}, {"team": "a", "shift": "night"}),
        (None, {"settle:capacity-tags": "none"}),
        ({"team": "b"}, {"team": "b"}),
    ),
    option_case(
        "storage_size",
        "storageConfiguration",
        (Size.gibibytes(100), {"storageSizeGiB": 100}),
        (Size.tebibytes(1), {"storageSizeGiB": 1024}),
        (None, None),
    ),
    option_case("use_local_storage", "localStorageConfiguration.useLocalStorage", (True, True), (None, False)),
    option_case("monitoring", "monitoring", (ecs.InstanceMonitoring.DETAILED, "DETAILED"), (None, "BASIC")),
    option_case("instance_metadata_tags_propagation", "instanceMetadataTagsPropagation", (True, True), (None, False)),
    option_case("fips_enabled", "fipsEnabled", (True, True), (None, None), replaces=True),
    option_case(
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
EKS_CASES = [
    prop_case(
        "eks_cluster",
        eks_environment,
        "eksConfiguration.eksClusterArn",
        (lambda kit: kit.eks_cluster("other"), EKS_CLUSTER + "other"),
        (None, EKS_CLUSTER + "jobs"),
        replaces=True,
    ),
    prop_case(
        "kubernetes_namespace",
        eks_environment,
        "eksConfiguration.kubernetesNamespace",
        ("a", "a"),
        ("b", "b"),
        replaces=True,
    ),
    prop_case(
        "access_entry",
        eks_environment,
        "eksConfiguration.accessEntry",
        ("ENABLED", {"desiredState": "ENABLED", "status": "ACTIVE"}),
        ("DISABLED", {"desiredState": "DISABLED", "status": "INACTIVE"}),
        (None, {"desiredState": "INHERIT_FROM_CLUSTER", "status": "INACTIVE"}),
    ),
    prop_case(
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
    prop_case(
        "userdata_type",
        eks_environment,
        "computeResources.launchTemplate.userdataType",
        ("EKS_NODEADM", "EKS_NODEADM"),
        (None, "EKS_BOOTSTRAP_SH"),
        always={"launch_template": FIRST_TEMPLATE},
    ),
]
CASES = [
    prop_case(
        "compute_environment_name", batch_environment, "computeEnvironmentName", ("a", "a"), ("b", "b"), replaces=True
    ),
    prop_case(
        "spot", batch_environment, "computeResources.type", (True, "FARGATE_SPOT"), (None, "FARGATE"), replaces=True
    ),
    prop_case("enabled", batch_environment, "state", (False, "DISABLED"), (None, "ENABLED"), (False, "DISABLED")),
    prop_case("max_vcpus", batch_environment, "computeResources.maxvCpus", (128, 128), (256, 256), (None, 4)),
    prop_case(
        "service_role", batch_environment, "serviceRole", (FIRST_ROLE, ROLE + "first"), (SECOND_ROLE, ROLE + "second")
    ),
    prop_case(
        "service_role",
        batch_environment,
        "serviceRole",
        (FIRST_ROLE, ROLE + "first"),
        (None, LINKED_ROLE),
        replaces=True,
    ),
    prop_case("unmanaged_vcpus", unmanaged_environment, "unmanagedvCpus", (8, 8), (0, 0), (None, 4)),
    prop_case(
        "service_role",
        unmanaged_environment,
        "serviceRole",
        (FIRST_ROLE, ROLE + "first"),
        (None, StartingWith(ROLE + "App-It")),
    ),
    prop_case("min_vcpus", ec2_environment, "computeResources.minvCpus", (2, 2), (4, 4), (None, 0), always=BEST_FIT),
    prop_case("spot", ec2_environment, "computeResources.type", (True, "SPOT"), (None, "EC2")),
    prop_case(
        "spot",
        ec2_environment,
        "computeResources.type",
        (True, "SPOT"),
        (None, "EC2"),
        replaces=True,
        always={"service_role": FIRST_ROLE},
    ),
    prop_case(
        "spot_bid_percentage",
        ec2_environment,
        "computeResources.bidPercentage",
        (40, 40),
        (60, 60),
        (None, 100),
        always=SPOT,
    ),
    prop_case(
        "spot_bid_percentage",
        ec2_environment,
        "computeResources.bidPercentage",
        (40, 40),
        (None, 100),
        replaces=True,
        always={**SPOT, "service_role": FIRST_ROLE},
    ),
    prop_case(
        "allocation_strategy",
        ec2_environment,
        "computeResources.allocationStrategy",
        (Strategy.SPOT_CAPACITY_OPTIMIZED, "SPOT_CAPACITY_OPTIMIZED"),
        (Strategy.BEST_FIT_PROGRESSIVE, "BEST_FIT_PROGRESSIVE"),
        (None, "SPOT_PRICE_CAPACITY_OPTIMIZED"),
        always=SPOT,
    ),
    prop_case(
        "allocation_strategy",
        ec2_environment,
        "computeResources.allocationStrategy",
        (Strategy.BEST_FIT, "BEST_FIT"),
        (None, "BEST_FIT_PROGRESSIVE"),
        (Strategy.BEST_FIT, "BEST_FIT"),
        replaces=True,
    ),
    prop_case(
        "terminate_on_update", ec2_environment, "updatePolicy.terminateJobsOnUpdate", (True, True), (None, False)
    ),
    prop_case(
        "update_timeout",
        ec2_environment,
        "updatePolicy.jobExecutionTimeoutMinutes",
        (Duration.minutes(5), 5),
        (Duration.hours(2), 120),
        (None, 7200),
    ),
    *instance_cases(),
    *instance_cases(replaces=True, always=BEST_FIT),
    *optional_instance_cases(),
    *optional_instance_cases(replaces=True, always=BEST_FIT),
    prop_case(
        "instance_types",
        ec2_environment,
        "computeResources.instanceTypes",
        (["m7a", "c6i"], ["m7a", "c6i"]),
        (["c6i", "m7a"], ["c6i", "m7a"]),
        always={"allocation_strategy": "BEST_FIT_PROGRESSIVE_ORDERED"},
        of_field="ordered_instance_types",
    ),
    prop_case(
        "spot_fleet_role",
        ec2_environment,
        "computeResources.spotIamFleetRole",
        (FIRST_ROLE, ROLE + "first"),
        (None, StartingWith(ROLE + "App-ItSpotFleetRole")),
        replaces=True,
        always={**SPOT, **BEST_FIT},
    ),
    prop_case(
        "min_scale_down_delay",
        ec2_environment,
        "computeResources.scalingPolicy.minScaleDownDelayMinutes",
        (Duration.minutes(20), 20),
        (Duration.days(7), 10080),
        (None, 0),
        always=BEST_FIT,
    ),
    prop_case(
        "container_insights",
        batch_environment,
        "ecsSettings.containerInsights",
        (ecs.ContainerInsights.ENABLED, "ENABLED"),
        (ecs.ContainerInsights.ENHANCED, "ENHANCED"),
        (None, "DISABLED"),
    ),
    # The shared template builders would treat a `context` argument as CDK context.
    prop_case(
        "context",
        lambda **props: synth(lambda kit: kit.add(BatchEc2Environment, **props)),
        "context",
        ("a", "a"),
        ("b", "b"),
        (None, ""),
    ),
    *EKS_CASES,
    *MANAGED_INSTANCES_CASES,
]


def value_at_path(document, path):
    for key in path.split("."):
        document = document.get(key)
    return document


def updates(deployed):
    """List the parameter paths of each UpdateComputeEnvironment call, such as computeResources.maxvCpus."""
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
                if isinstance(value, ExistingResource):
                    things[value] = things.get(value) or value.make(cloud, Account(cloud))
                    declared[name] = partial(value.imported, things=things)
            yield one.build(**declared), shown

    def check_writes(deployed, is_first):
        if not (is_first or one.replaces):
            (sent,) = updates(deployed)
            # The default allocation strategy differs between Spot and On-Demand.
            follows = {"computeResources.allocationStrategy"} if one.prop == "spot" else set()
            # An update that replaces instances also sends the update policy.
            follows |= {"updatePolicy"} if one.path.startswith("computeResources") else set()
            depth = 2 if one.path.startswith("computeResources") else 1
            assert sent - follows == {".".join(one.path.split(".")[:depth])}

    return FieldScenario(
        one.of_field or one.prop, stages, reader_for_path(one.path), one.replaces, SHORT_TIMINGS, check_writes
    )


def reader_for_path(path):
    return lambda cloud, deployed: value_at_path(describe_environment(cloud, deployed.arn), path)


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
    things = {group: group.make(cloud, None) for group in two_existing("group")}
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
    ids = [one.make(cloud, None)["LaunchTemplate"]["LaunchTemplateId"] for one in two_existing("template")]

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
    """Yield deploys, and make the environment's AMI outdated before each deploy except the first."""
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
OVERRIDES = reader_for_path("computeResources.launchTemplate.overrides")
BEST_FIT_ENVIRONMENT = partial(ec2_environment, **BEST_FIT)
SHORT_TIMINGS = Timings(batch_creating=5, batch_updating=5, batch_deleting=5)
SCENARIOS = [
    *map(story, CASES),
    FieldScenario("capacity", capacities, resource_type, True, SHORT_TIMINGS),
    FieldScenario("subnets", subnets, reader_for_path("computeResources.subnets"), False, SHORT_TIMINGS),
    FieldScenario(
        "security_groups", security_groups, reader_for_path("computeResources.securityGroupIds"), False, SHORT_TIMINGS
    ),
    FieldScenario(
        "subnets",
        partial(subnets, build=BEST_FIT_ENVIRONMENT),
        reader_for_path("computeResources.subnets"),
        True,
        SHORT_TIMINGS,
    ),
    FieldScenario(
        "security_groups",
        partial(security_groups, build=BEST_FIT_ENVIRONMENT),
        reader_for_path("computeResources.securityGroupIds"),
        True,
        SHORT_TIMINGS,
    ),
    FieldScenario(
        "launch_template", template_versions, reader_for_path("computeResources.launchTemplate"), False, SHORT_TIMINGS
    ),
    FieldScenario("launch_template_overrides", template_overrides, OVERRIDES, False, SHORT_TIMINGS),
    FieldScenario("launch_template_overrides", partial(template_overrides, **BEST_FIT), OVERRIDES, True, SHORT_TIMINGS),
    FieldScenario("update_to_latest_image_version", latest_image, image_status, False, SHORT_TIMINGS),
    FieldScenario("provider_subnets", provider_subnets, reader_for_path(f"{NETWORK}.subnets"), False, SHORT_TIMINGS),
    FieldScenario(
        "provider_security_groups",
        provider_security_groups,
        reader_for_path(f"{NETWORK}.securityGroups"),
        False,
        SHORT_TIMINGS,
    ),
    tags_scenario(batch_environment),
]
