"""Tests importing ECS clusters and Cloud Map namespaces that are declared elsewhere."""

import pytest
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_servicediscovery as cloud_map

from cdk_settle import EcsCluster, InvalidProps
from tests.support.templates import LOGICAL_ID, Kit

ARN = "arn:aws:ecs:us-east-1:111111111111:cluster/web"


def namespace(kit, arn):
    return cloud_map.HttpNamespace.from_http_namespace_attributes(
        kit.stack, "Mesh", namespace_name="mesh", namespace_id="ns-1", namespace_arn=arn
    )


def test_arn_gives_the_name_and_the_account():
    cluster = EcsCluster.from_cluster_arn(Kit().stack, "Web", ARN)

    assert (cluster.cluster_name, cluster.cluster_arn, cluster.env.account) == ("web", ARN, "111111111111")


def test_attributes_reach_the_reference():
    kit = Kit()

    cluster = EcsCluster.from_cluster_attributes(
        kit.stack, "Web", cluster_name="web", vpc=kit.vpc, cluster_arn=ARN, security_groups=[kit.security_group("Own")]
    )

    assert (cluster.cluster_arn, len(cluster.connections.security_groups)) == (ARN, 1)


def test_name_is_not_taken_for_an_arn():
    with pytest.raises(InvalidProps, match=r"^App/Web: cluster_arn is 'web', but must be an ARN of the form"):
        EcsCluster.from_cluster_arn(Kit().stack, "Web", "web")


@pytest.mark.parametrize(
    ("attributes", "problem"),
    [
        ({"cluster_name": ARN}, "but must be 1 to 255 letters"),
        ({"vpc": "vpc-1"}, "vpc is 'vpc-1', but must be of type IVpc"),
        ({"cluster_arn": "web"}, "cluster_arn is 'web', but must be an ARN"),
        ({"security_groups": ["sg-1"]}, "but must be a list of ISecurityGroup"),
        ({"security_group": []}, "security_group is no option of ClusterAttributes. The nearest is security_groups"),
    ],
)
def test_bad_attributes_fail_at_synth(attributes, problem):
    kit = Kit()

    with pytest.raises(InvalidProps, match=rf"^App/Web: .*{problem}"):
        EcsCluster.from_cluster_attributes(kit.stack, "Web", **{"cluster_name": "web", "vpc": kit.vpc, **attributes})


def test_existing_namespace_becomes_the_default():
    kit, arn = Kit(), "arn:aws:servicediscovery:us-east-1:111111111111:namespace/ns-1"
    cluster = kit.add(EcsCluster)

    cluster.add_existing_default_cloud_map_namespace(namespace=namespace(kit, arn), use_for_service_connect=True)

    assert cluster.default_cloud_map_namespace.namespace_name == "mesh"
    assert kit.template()["Resources"][LOGICAL_ID]["Properties"]["ServiceConnectNamespace"] == arn


@pytest.mark.parametrize("reference", ["mesh", "arn:aws:servicediscovery:us-east-1:111111111111:namespace/ns-1"])
def test_a_native_service_connects_through_the_namespace_that_the_cluster_names(reference):
    kit = Kit()
    task = ecs.FargateTaskDefinition(kit.stack, "Task")
    task.add_container("App", image=ecs.ContainerImage.from_registry("app"))
    cluster = kit.add(EcsCluster, vpc=kit.vpc, service_connect_namespace=reference)

    ecs.FargateService(kit.stack, "Api", cluster=cluster, task_definition=task).enable_service_connect()

    resources = {one["Type"]: one.get("Properties") for one in kit.template()["Resources"].values()}
    assert resources["AWS::ECS::Service"]["ServiceConnectConfiguration"] == {"Enabled": True, "Namespace": reference}
    assert not any("ServiceDiscovery" in type_name for type_name in resources)


def test_service_connect_needs_the_namespaces_full_arn():
    kit = Kit()

    with pytest.raises(InvalidProps, match="namespace has the ARN 'ns-1', but Service Connect needs a full one"):
        kit.add(EcsCluster).add_existing_default_cloud_map_namespace(
            namespace=namespace(kit, "ns-1"), use_for_service_connect=True
        )
