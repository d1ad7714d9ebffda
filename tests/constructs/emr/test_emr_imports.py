"""Grants, metrics and connections work on an imported EMR cluster."""

import pytest
from aws_cdk import CfnParameter
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_s3 as s3

from cdk_settle import EmrCluster, IEmrCluster, InvalidProps
from tests.support.templates import Kit

ARN = "arn:aws:elasticmapreduce:eu-west-1:111111111111:cluster/j-ABC"


def of_type(template, name):
    return [one["Properties"] for one in template["Resources"].values() if one["Type"] == name]


def test_an_id_is_enough_for_grants_and_metrics_and_brings_no_provider():
    kit = Kit()
    cluster = EmrCluster.from_cluster_id(kit.stack, "Shared", "j-ABC")
    cluster.grant_add_steps(kit.role("Scheduler", "lambda"))
    cluster.metric_is_idle().create_alarm(kit.stack, "Idle", threshold=1, evaluation_periods=1)

    template = kit.template()
    ((statement,),) = (one["PolicyDocument"]["Statement"] for one in of_type(template, "AWS::IAM::Policy"))
    assert "elasticmapreduce:AddJobFlowSteps" in statement["Action"]
    assert statement["Resource"]["Fn::Join"][1][-1] == ":cluster/j-ABC"
    assert of_type(template, "AWS::CloudWatch::Alarm")[0]["Dimensions"] == [{"Name": "JobFlowId", "Value": "j-ABC"}]
    assert of_type(template, "AWS::Lambda::Function") == []


def test_an_imported_cluster_with_attributes_has_connections_and_receives_grants():
    kit = Kit()
    group = ec2.SecurityGroup.from_security_group_id(kit.stack, "Nodes", "sg-1")
    cluster = EmrCluster.from_cluster_attributes(
        kit.stack, "Shared", cluster_arn=ARN, security_groups=[group], instance_role=kit.role("Role", "ec2")
    )
    kit.security_group("Client").connections.allow_to(cluster, ec2.Port.tcp(8998))
    s3.Bucket(kit.stack, "Data").grant_read(cluster)

    template = kit.template()
    assert [(one["GroupId"], one["ToPort"]) for one in of_type(template, "AWS::EC2::SecurityGroupIngress")] == [
        ("sg-1", 8998)
    ]
    assert "s3:GetObject*" in str(of_type(template, "AWS::IAM::Policy"))
    assert (cluster.cluster_id, cluster.metric_is_idle().to_metric_config().metric_stat.region) == (
        "j-ABC",
        "eu-west-1",
    )


def test_declared_and_imported_clusters_have_one_type():
    kit = Kit()
    imported = EmrCluster.from_cluster_id(kit.stack, "Shared", CfnParameter(kit.stack, "Id").value_as_string)

    assert all(isinstance(one, IEmrCluster) for one in (imported, kit.add(EmrCluster, release_label="emr-7.5.0")))


@pytest.mark.parametrize(
    ("props", "said"),
    [
        ({}, "exactly one of cluster_id and cluster_arn"),
        ({"cluster_id": "spark"}, "cluster_id is 'spark', but must be a cluster's id"),
        ({"cluster_arn": "j-ABC"}, "cluster_arn is 'j-ABC', but must be the ARN"),
        ({"cluster_id": "j-ABC", "security_groups": ["sg-1"]}, "must be a list of ISecurityGroup"),
        ({"cluster_id": "j-ABC"}, "it has no connections: give security_groups"),
    ],
)
def test_invalid_props_are_named_in_the_error(props, said):
    with pytest.raises(InvalidProps, match=f"^App/Shared: .*{said}"):
        _ = EmrCluster.from_cluster_attributes(Kit().stack, "Shared", **props).connections
