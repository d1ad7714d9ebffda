"""The images and security groups that an environment's instances start with."""

import pytest
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2

from cdk_settle_testing import DeploymentEmulator
from tests.compatibility.released_handlers import HandlerSwitch
from tests.compatibility.scenarios import event_of, is_for_a_resource
from tests.model.cases.batch import AMI, BEST_FIT, CustomAmi
from tests.support.kinds import describe_environment
from tests.support.reconcile import assert_settled
from tests.support.stacks import StoryStack, live, own_requests
from tests.support.templates import ec2_environment

Image = batch.EcsMachineImageType
PLAIN, NVIDIA = "ECS_AL2023", "ECS_AL2023_NVIDIA"
IN_PLACE_OR_NOT = pytest.mark.parametrize("always", [{}, BEST_FIT], ids=["in place", "best fit"])


def resources_of(cloud, deployed):
    return describe_environment(cloud, deployed.arn)["computeResources"]


def image_types(cloud, deployed):
    return [image["imageType"] for image in resources_of(cloud, deployed)["ec2Configuration"]]


@IN_PLACE_OR_NOT
def test_the_images_suit_the_instance_types(cloud, stack, always):
    for types, images in [(["g5"], [NVIDIA]), (["g5", "m6i"], [PLAIN, NVIDIA]), (["m6i"], [PLAIN])]:
        template = ec2_environment(instance_types=types, **always)

        assert image_types(cloud, stack.update(template))[: len(images)] == images
        assert_settled(stack, template)


def test_a_declared_image_type_is_sent_even_for_gpus_until_it_is_removed(cloud, stack):
    declared = stack.create(ec2_environment(instance_types=["g5"], image_type=Image.ECS_AL2023))
    assert image_types(cloud, declared) == [PLAIN]

    assert image_types(cloud, stack.update(ec2_environment(instance_types=["g5"]))) == [NVIDIA]


def test_gpus_do_not_displace_a_custom_image_that_was_set_by_hand(cloud, stack):
    created = stack.create(ec2_environment())
    custom = {"ec2Configuration": [{"imageType": PLAIN, "imageIdOverride": AMI}]}
    cloud.batch.update_compute_environment(computeEnvironment=created.arn, computeResources=custom)
    cloud.clock.advance(60)

    assert custom.items() <= resources_of(cloud, stack.update(ec2_environment(instance_types=["g5"]))).items()


@IN_PLACE_OR_NOT
def test_an_upgrade_leaves_the_image_of_a_gpu_environment_and_says_how_to_change_it(cloud, always):
    handlers = HandlerSwitch("0.1.0", lambda payload: is_for_a_resource(event_of(payload)))
    stack, props = StoryStack(DeploymentEmulator(cloud, handlers)), {"instance_types": ["g5"], **always}
    created = stack.create(ec2_environment(**props))
    handlers.uses_release = lambda _: False

    upgraded = stack.update(ec2_environment(**props, max_vcpus=8))
    assert (upgraded.arn, image_types(cloud, upgraded)) == (created.arn, [PLAIN])
    assert f"Set image_type={NVIDIA!r}" in own_requests(upgraded.result)[0].response["Reason"]

    assert image_types(cloud, stack.update(ec2_environment(**props, image_type=NVIDIA))) == [NVIDIA]


def test_writing_out_the_gpu_image_replaces_nothing_and_another_is_not_ignored(stack):
    props = {"instance_types": ["g5"], **BEST_FIT}
    created = stack.create(ec2_environment(**props))

    assert "image_type cannot change" in stack.refuse(ec2_environment(**props, image_type=Image.ECS_AL2023)).reason
    assert stack.update(ec2_environment(**props, image_type=NVIDIA)).arn == created.arn


def test_amazon_linux_2_goes_on_in_an_old_environment_but_a_new_one_needs_its_own_ami(cloud, stack):
    old = {"image_type": Image.ECS_AL2}
    cloud.faults.batch_allows_amazon_linux_2()
    created = stack.create(ec2_environment(**old))
    updated = stack.update(ec2_environment(**old, instance_types=["m6i"]))
    assert (updated.arn, image_types(cloud, updated)) == (created.arn, ["ECS_AL2"])

    refused = stack.refuse(ec2_environment(**old, **BEST_FIT))
    assert "no new environment with its own ECS_AL2 image: use ECS_AL2023" in refused.reason
    assert live(cloud) == [created.arn]

    custom = [batch.EcsMachineImage(image=CustomAmi(), **old)]
    assert image_types(cloud, stack.update(ec2_environment(images=custom, **BEST_FIT))) == ["ECS_AL2"]


def starting_from(name, **props):
    return ec2_environment(
        vpc=lambda kit: kit.vpc,
        launch_template=lambda kit: ec2.LaunchTemplate.from_launch_template_attributes(
            kit.stack, "Template", launch_template_name=name
        ),
        **props,
    )


def test_no_group_is_sent_for_a_launch_template_with_its_own_groups_or_network_interface(cloud, stack, account):
    interface = {"DeviceIndex": 0, "InterfaceType": "efa", "Groups": account.default_network()[2]}
    with_groups = {"SecurityGroupIds": interface["Groups"]}
    for name, data in {
        "efa": {"NetworkInterfaces": [interface]},
        "plain": {"KeyName": "k"},
        "own": with_groups,
    }.items():
        cloud.ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData=data)

    for name, groups in [("efa", 0), ("plain", 1), ("own", 0), ("efa", 0)]:
        template = starting_from(name, security_groups=[])

        assert len(resources_of(cloud, stack.update(template))["securityGroupIds"]) == groups
        assert_settled(stack, template)
    assert "Pass security_groups=[]" in stack.refuse(starting_from("efa")).reason


def test_the_apps_own_launch_template_can_bring_the_groups(cloud, stack):
    def template(kit):
        group = kit.security_group("Nodes")
        return ec2.LaunchTemplate(kit.stack, "Template", security_group=group, associate_public_ip_address=True)

    created = stack.create(ec2_environment(vpc=lambda kit: kit.vpc, launch_template=template, security_groups=[]))

    assert resources_of(cloud, created)["securityGroupIds"] == []
