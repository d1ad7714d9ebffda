"""A setting that the stack has never declared stays as it is, whoever made it."""

import json
import re

import pytest
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam

from cdk_settle import BatchInstanceOptions
from tests.compatibility.apps import user_app
from tests.compatibility.recordings import GOLDEN
from tests.model.cases.batch import AMI, BEST_FIT
from tests.support.kinds import EC2, describe_environment
from tests.support.outsiders import make_foreign
from tests.support.reconcile import assert_settled
from tests.support.templates import ec2_environment, eks_environment, managed_instances_environment, synth

OF_THE_ENVIRONMENT = {"context": "granted", "ecsSettings": {"containerInsights": "ENHANCED"}}
OF_THE_INSTANCES = {
    "imageId": AMI,
    "ec2KeyPair": "operators",
    "placementGroup": "near",
    "scalingPolicy": {"minScaleDownDelayMinutes": 45},
    "ec2Configuration": [{"imageType": "ECS_AL2023", "imageIdOverride": AMI}, {"imageType": "ECS_AL2023_NVIDIA"}],
}


def by_hand(cloud, arn, resources, **members):
    cloud.batch.update_compute_environment(computeEnvironment=arn, computeResources=resources, **members)
    cloud.clock.advance(60)


def resources_of(cloud, deployed):
    return describe_environment(cloud, deployed.arn)["computeResources"]


def test_an_upgrade_leaves_what_was_set_by_hand(cloud, stack):
    assert stack.deploy(json.loads((GOLDEN / "0.1.0/template.json").read_text())).ok
    (arn,) = (one.physical_id for id, one in stack.resources.items() if re.fullmatch("Ec2[0-9A-F]{8}", id))
    by_hand(cloud, arn, OF_THE_INSTANCES, **OF_THE_ENVIRONMENT)
    before = describe_environment(cloud, arn)

    result = stack.deploy(synth(user_app, {"settle:reconcile": "upgrade"}))

    assert (result.ok, result.writes, describe_environment(cloud, arn)) == (True, [], before)


@pytest.mark.parametrize("change", [{"instance_types": ["m6i"]}, BEST_FIT], ids=["in place", "replaced"])
def test_what_was_set_by_hand_outlasts_a_change(cloud, stack, change):
    created = stack.create(ec2_environment())
    by_hand(cloud, created.arn, OF_THE_INSTANCES, **OF_THE_ENVIRONMENT)

    changed = stack.update(ec2_environment(**change))

    assert (changed.arn != created.arn) == (change is BEST_FIT)
    assert OF_THE_ENVIRONMENT.items() <= describe_environment(cloud, changed.arn).items()
    assert OF_THE_INSTANCES.items() <= resources_of(cloud, changed).items()
    assert_settled(stack, ec2_environment(**change))


def test_declaring_what_an_environment_has_already_does_not_replace_it(cloud, stack):
    created = stack.create(ec2_environment())
    by_hand(cloud, created.arn, {"ec2KeyPair": "operators"})
    frozen = stack.update(ec2_environment(**BEST_FIT))

    declared = stack.update(
        ec2_environment(
            **BEST_FIT,
            key_pair=lambda kit: ec2.KeyPair.from_key_pair_name(kit.stack, "Key", "operators"),
            images=[batch.EcsMachineImage()],
        )
    )

    assert (declared.arn, declared.writes) == (frozen.arn, ["TagResource"])


def test_a_spot_fleet_role_that_the_stack_does_not_name_stops_a_replacement_until_it_does(cloud, stack, account):
    cloud.iam.create_instance_profile(InstanceProfileName="nodes")
    role = account.role("fleet")
    launch = {"type": "SPOT", "minvCpus": 0, "instanceRole": "nodes", "instanceTypes": ["m6i"]}
    make_foreign(cloud, EC2, "old", launch | {"allocationStrategy": "BEST_FIT_PROGRESSIVE", "spotIamFleetRole": role})
    as_it_is = {
        "spot": True,
        "instance_types": ["m6i"],
        "allocation_strategy": batch.AllocationStrategy.BEST_FIT_PROGRESSIVE,
    }
    stack.create(ec2_environment(**as_it_is, adopt="old"))
    stack.update(ec2_environment(**as_it_is))

    refused = stack.refuse(EC2.named("new", spot=True))
    assert ("would lack its spot_fleet_role" in refused.reason, refused.writes) == (True, [])

    named = EC2.named("new", spot=True, spot_fleet_role=lambda kit: iam.Role.from_role_arn(kit.stack, "Fleet", role))
    assert resources_of(cloud, stack.update(named))["spotIamFleetRole"] == role


def test_the_kubernetes_version_outlasts_another_image(cloud, stack):
    created = stack.create(eks_environment())
    by_hand(cloud, created.arn, {"ec2Configuration": [{"imageType": "EKS_AL2023", "imageKubernetesVersion": "1.33"}]})

    changed = stack.update(eks_environment(images=[{"image_type": batch.EksMachineImageType.EKS_AL2023_NVIDIA}]))

    expected = [{"imageType": "EKS_AL2023_NVIDIA", "imageKubernetesVersion": "1.33"}]
    assert resources_of(cloud, changed)["ec2Configuration"] == expected


def test_the_images_for_ecs_are_not_handed_to_a_successor_on_eks(cloud, stack):
    stack.create(ec2_environment())

    (image,) = resources_of(cloud, stack.update(eks_environment()))["ec2Configuration"]

    assert image["imageType"] == "EKS_AL2023"


@pytest.mark.parametrize("spot", [False, True], ids=["in place", "replaced"])
def test_managed_instances_keep_what_was_set_by_hand(cloud, stack, spot):
    created = stack.create(managed_instances_environment(capacity_tags={"ours": "1"}))
    theirs = {"monitoring": "DETAILED", "storageConfiguration": {"storageSizeGiB": 200}}
    provider = {"instanceLaunchTemplate": theirs}
    by_hand(cloud, created.arn, {"managedInstancesProvider": provider, "capacityTags": {"ours": "1", "theirs": "2"}})

    options = BatchInstanceOptions(use_local_storage=True)
    resources = resources_of(cloud, stack.update(managed_instances_environment(spot=spot, instance_options=options)))

    assert theirs.items() <= resources["managedInstancesProvider"]["instanceLaunchTemplate"].items()
    assert resources["capacityTags"] == {"theirs": "2"}
