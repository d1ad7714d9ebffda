"""Lists the props and members of CDK's compute environments that the library's lack, each with its reason."""

import pytest
from aws_cdk import aws_batch as batch

from cdk_settle import BatchEc2Environment, BatchEksEnvironment, BatchFargateEnvironment, BatchUnmanagedEnvironment
from tests.support.parity import assert_parity


def omitted_because(reason, names):
    return dict.fromkeys(names.split(), reason)


def omitted_prop_getters(names):
    return omitted_because("It only gives back a prop, which the app has already", names)


def imports(name):
    return {name: "from_compute_environment_arn imports an environment of any sort"}


MANAGED = {
    **omitted_because("It is spelt max_vcpus", "__init__(maxv_cpus) maxv_cpus"),
    **omitted_because(
        "An environment is replaced only where Batch cannot change it in place",
        "__init__(replace_compute_environment) replace_compute_environment",
    ),
    **omitted_prop_getters("spot terminate_on_update update_timeout update_to_latest_image_version"),
    "tags": "It is cdk_tag_manager, as ITaggableV2 has it",
}
WITH_INSTANCES = {
    **MANAGED,
    **omitted_because("It is spelt min_vcpus", "__init__(minv_cpus) minv_cpus"),
    **omitted_because(
        "instance_types and add_instance_type take a family too, such as 'm6i'",
        "__init__(instance_classes) instance_classes add_instance_class",
    ),
    **omitted_because(
        "instance_types takes 'default_x86_64', 'default_arm64' and 'optimal'",
        "__init__(default_instance_classes) __init__(use_optimal_instance_classes)",
    ),
    **omitted_prop_getters(
        "allocation_strategy images instance_types launch_template placement_group spot_bid_percentage"
    ),
}
FARGATE = {
    **MANAGED,
    **imports("from_fargate_compute_environment_arn"),
    **omitted_because(
        "Batch refuses it on Fargate, which has no instances to update",
        "__init__(terminate_on_update) __init__(update_timeout) __init__(update_to_latest_image_version)",
    ),
}
EC2 = {**WITH_INSTANCES, **imports("from_managed_ec2_ecs_compute_environment_arn")}
EKS = {**WITH_INSTANCES, "__init__(service_role)": "Batch supports only its service-linked role on EKS"}
UNMANAGED = {
    **imports("from_unmanaged_compute_environment_arn"),
    **omitted_because("It is spelt unmanaged_vcpus", "__init__(unmanagedv_cpus) unmanagedv_cp_us"),
}


@pytest.mark.parametrize(
    ("ours", "native", "reasons"),
    [
        (BatchFargateEnvironment, batch.FargateComputeEnvironment, FARGATE),
        (BatchEc2Environment, batch.ManagedEc2EcsComputeEnvironment, EC2),
        (BatchEksEnvironment, batch.ManagedEc2EksComputeEnvironment, EKS),
        (BatchUnmanagedEnvironment, batch.UnmanagedComputeEnvironment, UNMANAGED),
    ],
    ids=["fargate", "ec2", "eks", "unmanaged"],
)
def test_each_omission_has_a_reason(ours, native, reasons):
    assert_parity(ours, native, reasons)
