"""Tests the templates of the Batch compute environments, and their use with native constructs."""

import pytest
from aws_cdk import Duration, Fn, RemovalPolicy, Stack
from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk.assertions import Template

from cdk_settle import (
    BatchEc2Environment,
    BatchFargateEnvironment,
    InvalidProps,
    StrictProfile,
)
from cdk_settle_testing import granted_actions
from tests.support.templates import (
    LOGICAL_ID,
    Kit,
    batch_environment,
    ec2_environment,
    eks_environment,
    managed_instances_environment,
    retained_types,
    unmanaged_environment,
)

ARN = {"Fn::GetAtt": [LOGICAL_ID, "ComputeEnvironmentArn"]}
IN_VPC = {"vpc": lambda kit: kit.vpc}
OWN_ROLE = {"service_role": lambda kit: kit.role("Service", "batch")}
Strategy = batch.AllocationStrategy


def properties_by_id_prefix(template, prefix):
    (found,) = (one for id, one in template["Resources"].items() if id.startswith(prefix))
    return found["Properties"]


@pytest.mark.parametrize("across_stacks", [False, True], ids=["same stack", "across stacks"])
@pytest.mark.parametrize(
    "build",
    [batch_environment, ec2_environment, eks_environment, managed_instances_environment, unmanaged_environment],
    ids=lambda build: build.construct.__name__,
)
def test_native_job_queue_accepts_the_environment(build, across_stacks):
    kit = Kit()
    user = Stack(kit.app, "User") if across_stacks else kit.stack
    order = [batch.OrderedComputeEnvironment(compute_environment=kit.add(build.construct, **build.defaults), order=1)]
    batch.JobQueue(user, "Queue", compute_environments=order)

    (entry,) = properties_by_id_prefix(Template.from_stack(user).to_json(), "Queue")["ComputeEnvironmentOrder"]

    reference = ARN
    if across_stacks:
        (output,) = kit.template()["Outputs"].values()
        assert output["Value"] == ARN
        reference = {"Fn::ImportValue": output["Export"]["Name"]}
    assert entry == {"ComputeEnvironment": reference, "Order": 1}


@pytest.mark.parametrize(
    ("method", "problem"),
    [
        (BatchEc2Environment.from_compute_environment_arn, "compute_environment_arn is 'a.b', but must be the ARN of"),
        (BatchEc2Environment.from_compute_environment_name, "compute_environment_name is 'a.b', but must be 1 to 128"),
    ],
)
def test_an_import_checks_what_it_is_given(method, problem):
    with pytest.raises(InvalidProps, match=f"^App/Theirs: {problem}"):
        method(Kit().stack, "Theirs", "a.b")


def test_instances_may_be_granted_their_own_environment_without_a_cycle():
    template = ec2_environment(also=lambda _, it: it.grant(it, "batch:ListTagsForResource"))

    (statement,) = properties_by_id_prefix(template, "ItInstanceRoleDefaultPolicy")["PolicyDocument"]["Statement"]
    assert statement == {"Effect": "Allow", "Action": "batch:ListTagsForResource", "Resource": ARN}


def test_environment_is_deleted_before_the_policies_of_its_service_role():
    statement = iam.PolicyStatement(actions=["ecs:DeleteCluster"], resources=["*"])
    template = batch_environment(**OWN_ROLE, also=lambda _, it: it.service_role.add_to_principal_policy(statement))

    assert any(id.startswith("ServiceDefaultPolicy") for id in template["Resources"][LOGICAL_ID]["DependsOn"])


def test_connections_allow_traffic_from_the_environments_jobs():
    template = batch_environment(
        **IN_VPC, also=lambda kit, it: it.connections.allow_to(kit.security_group("Db"), ec2.Port.tcp(5432))
    )

    rule = properties_by_id_prefix(template, "Dbfrom")
    assert ([rule["SourceSecurityGroupId"]], rule["ToPort"]) == (
        properties_by_id_prefix(template, LOGICAL_ID)["SecurityGroups"],
        5432,
    )


def test_security_groups_property_matches_the_template():
    kit = Kit()
    groups = kit.add(BatchFargateEnvironment, **IN_VPC).security_groups

    assert (
        kit.stack.resolve([one.security_group_id for one in groups])
        == properties_by_id_prefix(kit.template(), LOGICAL_ID)["SecurityGroups"]
    )


def test_metrics_are_those_of_its_ecs_cluster():
    kit = Kit()
    it = kit.add(BatchFargateEnvironment)

    metrics = [it.metric_job_count(), it.metric_cpu_utilized(), it.metric_memory_utilized()]

    assert [one.metric_name for one in metrics] == ["TaskCount", "CpuUtilized", "MemoryUtilized"]
    cluster = {"Fn::Select": [1, {"Fn::Split": ["/", {"Fn::GetAtt": [LOGICAL_ID, "EcsClusterArn"]}]}]}
    for one in metrics:
        assert (one.namespace, kit.stack.resolve(one.dimensions)) == ("ECS/ContainerInsights", {"ClusterName": cluster})


@pytest.mark.parametrize(
    "retain",
    [{"removal_policy": RemovalPolicy.RETAIN}, {"also": lambda _, it: it.apply_removal_policy(RemovalPolicy.RETAIN)}],
    ids=["by prop", "later"],
)
@pytest.mark.parametrize(
    ("build", "props", "parts"),
    [
        (batch_environment, IN_VPC, ["SecurityGroup"]),
        (ec2_environment, IN_VPC, ["InstanceProfile", "Role", "SecurityGroup"]),
        (unmanaged_environment, {}, ["Role"]),
    ],
    ids=["fargate", "ec2", "unmanaged"],
)
def test_retained_environment_keeps_its_roles_and_security_groups(build, props, parts, retain):
    retained = [type.rpartition("::")[2] for type in retained_types(build(**props, **retain))]

    assert sorted(retained) == sorted([*parts, "SettleBatchComputeEnvironment"])


def test_provider_gets_queues_roles_and_the_default_vpc_only_when_asked():
    plain = granted_actions(batch_environment(**IN_VPC))
    asking = granted_actions(batch_environment(**OWN_ROLE, delete_job_queues=True, restore_service_role=True))

    assert {"batch:DeleteJobQueue", "iam:CreateRole", "iam:PassRole", "ec2:DescribeVpcs"} <= asking - plain
    assert {action for action in plain if action.startswith("iam:")} == {"iam:CreateServiceLinkedRole"}


def test_boundary_of_a_restored_role_allows_only_reads_and_deletes():
    template = batch_environment(**OWN_ROLE, restore_service_role=True)

    (statement,) = properties_by_id_prefix(template, "ItRestoreBoundary")["PolicyDocument"]["Statement"]
    assert all(
        action.partition(":")[2].startswith(("Describe", "List", "Delete", "Deregister"))
        for action in statement["Action"]
    )


@pytest.mark.parametrize("prop", ["delete_job_queues", "restore_service_role"])
def test_strict_profile_refuses_forceful_deletes(prop):
    with pytest.raises(RuntimeError, match=f"App/It: {prop} is True, but the StrictProfile forbids"):
        unmanaged_environment(**{prop: True}, also=lambda kit, _: StrictProfile().apply_to(kit.stack))


def test_imported_network_and_values_pass_at_synth():
    def vpc(kit):
        subnets = Fn.import_list_value("subnets", 1)
        return ec2.Vpc.from_vpc_attributes(
            kit.stack, "Vpc", vpc_id=Fn.import_value("vpc"), availability_zones=["a"], private_subnet_ids=subnets
        )

    declared = properties_by_id_prefix(
        batch_environment(vpc=vpc, compute_environment_name=lambda _: Fn.import_value("name")), LOGICAL_ID
    )

    assert declared["ComputeEnvironmentName"] == {"Fn::ImportValue": "name"}
    assert declared["Subnets"] == [{"Fn::Select": [0, {"Fn::Split": [",", {"Fn::ImportValue": "subnets"}]}]}]


def groups(count):
    return lambda kit: [ec2.SecurityGroup.from_security_group_id(kit.stack, f"G{n}", f"sg-{n}") for n in range(count)]


@pytest.mark.parametrize(
    ("build", "props", "problem"),
    [
        (
            batch_environment,
            {"compute_environment_name": "a.b"},
            "compute_environment_name is 'a.b', but must be 1 to 128 letters",
        ),
        (batch_environment, {"max_vcpus": 0}, "max_vcpus is 0, but must be a whole number from 1 to"),
        (batch_environment, {"max_vcpus": 1.5}, "max_vcpus is 1.5, but must be a whole number"),
        (batch_environment, {"max_vcpus": True}, "max_vcpus is True, but must be a whole number"),
        (batch_environment, {"spot": "yes"}, "spot is 'yes', but must be True or False"),
        (batch_environment, {"vpc": "vpc-1"}, "vpc is 'vpc-1', but must be of type IVpc"),
        (batch_environment, {"vpc_subnets": ec2.SubnetSelection()}, "vpc_subnets is given, which needs a vpc"),
        (
            batch_environment,
            {**IN_VPC, "vpc_subnets": ec2.SubnetSelection(subnets=[])},
            "vpc_subnets selects no subnet",
        ),
        (
            batch_environment,
            {"security_groups": "sg-1"},
            "security_groups is 'sg-1', but must be a list of ISecurityGroup",
        ),
        (
            batch_environment,
            {"security_groups": ["sg-1"]},
            "security_groups is ['sg-1'], but must be a list of ISecurityGroup",
        ),
        (
            batch_environment,
            {"security_groups": groups(6)},
            "security_groups has 6 entries, but Fargate allows at most 5",
        ),
        (batch_environment, {"service_role": "batch"}, "service_role is 'batch', but must be of type IRole"),
        (batch_environment, {"restore_service_role": True}, "restore_service_role is True, which needs a service_role"),
        (batch_environment, {"also": lambda _, it: it.connections}, "so it has no connections: pass vpc"),
        (unmanaged_environment, {"unmanaged_vcpus": -1}, "unmanaged_vcpus is -1, but must be a whole number from 0"),
        (ec2_environment, {"instance_types": "m6i"}, "instance_types is 'm6i', but must be a list"),
        (ec2_environment, {"instance_types": []}, "instance_types has 0 entries, but must have 1 to"),
        (
            ec2_environment,
            {"instance_types": ["M6I large"]},
            "instance_types[0] is 'M6I large', but must be an instance type",
        ),
        (ec2_environment, {"instance_types": ["g4dn", "c7gn.large"]}, "must be all x86 or all ARM"),
        (ec2_environment, {"instance_tags": ["a"]}, "instance_tags is ['a'], but must be of type Mapping"),
        (ec2_environment, {"instance_tags": {"aws:a": "b"}}, "a key of instance_tags is 'aws:a'"),
        (ec2_environment, {"instance_tags": dict.fromkeys(map(str, range(51)), "")}, "EC2 allows at most 50"),
        (ec2_environment, {"min_vcpus": 8}, "min_vcpus is 8, but must be at most max_vcpus, which is 4"),
        (ec2_environment, {"spot_bid_percentage": 50}, "spot_bid_percentage is 50, which needs spot=True"),
        (
            ec2_environment,
            {"spot": True, "spot_bid_percentage": 101},
            "is 101, but must be a whole number from 1 to 100",
        ),
        (ec2_environment, {"allocation_strategy": Strategy.SPOT_CAPACITY_OPTIMIZED}, "which needs spot=True"),
        (ec2_environment, {"allocation_strategy": "BEST_FIT"}, "but must be of type AllocationStrategy"),
        (
            ec2_environment,
            {"launch_template": "lt-1"},
            "launch_template is 'lt-1', but must be of type ILaunchTemplate",
        ),
        (ec2_environment, {"instance_role": "nodes"}, "instance_role is 'nodes', but must be of type IRole"),
        (
            ec2_environment,
            {"instance_profile": "nodes"},
            "instance_profile is 'nodes', but must be of type IInstanceProfile",
        ),
        (ec2_environment, {"update_timeout": 30}, "update_timeout is 30, but must be of type Duration"),
        (
            ec2_environment,
            {"update_timeout": Duration.seconds(90)},
            "update_timeout is 1.5, but must be a whole number",
        ),
        (
            ec2_environment,
            {**OWN_ROLE, "terminate_on_update": True},
            "terminate_on_update is given, but with a service_role",
        ),
        (
            ec2_environment,
            {"allocation_strategy": Strategy.BEST_FIT, "update_timeout": Duration.hours(1)},
            "update_timeout is 60 minutes, but with",
        ),
    ],
)
def test_bad_input_fails_at_synth(build, props, problem):
    with pytest.raises(InvalidProps, match=r"^App/It: ") as caught:
        build(**props)

    assert problem in str(caught.value)
