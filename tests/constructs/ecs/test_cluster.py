"""Tests the template of EcsCluster, and its use with native constructs."""

import json

import pytest
from aws_cdk import Fn, RemovalPolicy, Stack
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_ecs_patterns as patterns
from aws_cdk import aws_kms as kms
from aws_cdk import aws_servicediscovery as cloud_map
from aws_cdk import aws_stepfunctions as sfn
from aws_cdk import aws_stepfunctions_tasks as tasks
from aws_cdk.assertions import Template

from cdk_settle import EcsCluster
from cdk_settle_testing import granted_actions
from tests.constructs.ecs.parts import INSIGHTS, capacity, of_type, properties, strategy
from tests.support.templates import LOGICAL_ID, Kit, ecs_cluster, retained_types

NAME, ARN = ({"Fn::GetAtt": [LOGICAL_ID, attribute]} for attribute in ("ClusterName", "ClusterArn"))
IMAGE = "public.ecr.aws/docker/library/nginx"


def task_definition(stack, kind=ecs.FargateTaskDefinition):
    task = kind(stack, "Task")
    ports = [ecs.PortMapping(container_port=80)]
    task.add_container("App", image=ecs.ContainerImage.from_registry(IMAGE), memory_limit_mib=256, port_mappings=ports)
    return task


def fargate_service(stack, cluster):
    ecs.FargateService(
        stack, "Api", cluster=cluster, task_definition=task_definition(stack), enable_execute_command=True
    )


def load_balanced_service(stack, cluster):
    patterns.ApplicationLoadBalancedFargateService(
        stack, "Api", cluster=cluster, task_definition=task_definition(stack)
    )


def ec2_service(stack, cluster):
    task = task_definition(stack, ecs.Ec2TaskDefinition)
    patterns.ApplicationLoadBalancedEc2Service(stack, "Api", cluster=cluster, task_definition=task)


def run_task(stack, cluster):
    target = tasks.EcsFargateLaunchTarget(platform_version=ecs.FargatePlatformVersion.LATEST)
    subnets = ec2.SubnetSelection(subnet_type=ec2.SubnetType.PRIVATE_ISOLATED)
    run = tasks.EcsRunTask(
        stack, "Run", cluster=cluster, subnets=subnets, task_definition=task_definition(stack), launch_target=target
    )
    sfn.StateMachine(stack, "Flow", definition_body=sfn.DefinitionBody.from_chainable(run))


@pytest.mark.parametrize("across_stacks", [False, True], ids=["same stack", "across stacks"])
@pytest.mark.parametrize("use", [fargate_service, load_balanced_service, ec2_service, run_task])
def test_native_constructs_accept_the_cluster(use, across_stacks):
    kit = Kit()
    cluster = kit.add(EcsCluster, vpc=kit.vpc)
    if use is ec2_service:
        cluster.add_asg_capacity_provider(capacity(kit))
    user = Stack(kit.app, "User") if across_stacks else kit.stack
    use(user, cluster)

    # Template.from_stack also refuses a dependency cycle.
    used = Template.from_stack(user).to_json()

    reference = ARN if use is run_task else NAME
    if across_stacks:
        (export,) = (one["Export"]["Name"] for one in kit.template()["Outputs"].values() if one["Value"] == reference)
        reference = {"Fn::ImportValue": export}
    if use is run_task:
        machines = of_type(used, "AWS::StepFunctions::StateMachine")
        (flow,) = (one for id, one in machines.items() if id.startswith("Flow"))
        assert reference in flow["Properties"]["DefinitionString"]["Fn::Join"][1]
    else:
        assert properties(used, "AWS::ECS::Service")["Cluster"] == reference


@pytest.mark.parametrize("name", [None, "web"])
def test_instances_join_by_cluster_name_and_accept_load_balancer_traffic(name):
    kit = Kit()
    cluster = kit.add(EcsCluster, vpc=kit.vpc, cluster_name=name, capacity_providers=["FARGATE"])
    provider = capacity(kit, capacity_provider_name="own")
    cluster.add_asg_capacity_provider(provider)
    cluster.add_asg_capacity_provider(provider)
    cluster.add_default_capacity_provider_strategy(
        [ecs.CapacityProviderStrategy(capacity_provider=provider.capacity_provider_name, weight=1)]
    )
    ec2_service(kit.stack, cluster)

    template = kit.template()

    declared = template["Resources"][LOGICAL_ID]["Properties"]
    attached = {"Ref": next(iter(of_type(template, "AWS::ECS::CapacityProvider")))}
    assert declared["CapacityProviders"] == ["FARGATE", attached]
    assert declared["DefaultCapacityProviderStrategy"] == [{"CapacityProvider": attached, "Weight": 1}]
    assert json.dumps(template).count(f"ECS_CLUSTER={name or ''}") == 1
    ingress = properties(template, "AWS::EC2::SecurityGroupIngress")
    assert ingress["GroupId"]["Fn::GetAtt"][0].startswith("GroupInstanceSecurityGroup")


@pytest.mark.parametrize(
    ("image", "props", "line"),
    [
        (ecs.BottleRocketImage, {"machine_image_type": ecs.MachineImageType.BOTTLEROCKET}, 'cluster = \\"web\\"'),
        (lambda: ecs.EcsOptimizedImage.windows(ecs.WindowsOptimizedVersion.SERVER_2022), {}, "-Cluster 'web'"),
    ],
    ids=["bottlerocket", "windows"],
)
def test_windows_and_bottlerocket_instances_join_with_their_own_user_data(image, props, line):
    kit = Kit()
    kit.add(EcsCluster, cluster_name="web").add_asg_capacity_provider(capacity(kit, image(), **props))

    assert line in json.dumps(kit.template())


def test_bare_cluster_makes_no_vpc_and_asks_for_no_optional_permission():
    template = ecs_cluster(drain_on_delete=False)

    assert not of_type(template, "AWS::EC2::VPC")
    assert not granted_actions(template) & {
        "ecs:DeleteService",
        "ecs:StopTask",
        "servicediscovery:ListNamespaces",
    }


def test_service_gets_a_vpc_when_the_cluster_was_given_none():
    assert len(of_type(ecs_cluster(also=lambda kit, it: fargate_service(kit.stack, it)), "AWS::EC2::VPC")) == 1


def test_services_register_in_the_default_namespace():
    def service(kit, cluster):
        task = task_definition(kit.stack)
        ecs.FargateService(kit.stack, "Api", cluster=cluster, task_definition=task, cloud_map_options={"name": "api"})

    options = ecs.CloudMapNamespaceOptions(name="web.local")
    template = ecs_cluster(vpc=lambda kit: kit.vpc, default_cloud_map_namespace=options, also=service)

    (namespace,) = of_type(template, "AWS::ServiceDiscovery::PrivateDnsNamespace")
    assert properties(template, "AWS::ServiceDiscovery::Service")["NamespaceId"] == {"Fn::GetAtt": [namespace, "Id"]}
    assert "ServiceConnectNamespace" not in template["Resources"][LOGICAL_ID]["Properties"]


def test_retained_cluster_keeps_its_service_connect_namespace_and_insights_logs():
    options = ecs.CloudMapNamespaceOptions(name="web", type=cloud_map.NamespaceType.HTTP, use_for_service_connect=True)
    template = ecs_cluster(default_cloud_map_namespace=options, removal_policy=RemovalPolicy.RETAIN, **INSIGHTS)

    (namespace,) = of_type(template, "AWS::ServiceDiscovery::HttpNamespace")
    assert template["Resources"][LOGICAL_ID]["Properties"]["ServiceConnectNamespace"] == {
        "Fn::GetAtt": [namespace, "Arn"]
    }
    retained = retained_types(template)
    assert retained == ["AWS::Logs::LogGroup", "AWS::ServiceDiscovery::HttpNamespace", "Custom::SettleEcsCluster"]


@pytest.mark.parametrize("name", [None, "web"])
def test_insights_log_group_has_the_name_that_ecs_writes_to(name):
    template = ecs_cluster(cluster_name=name, **INSIGHTS)

    ((id, group),) = (item for item in of_type(template, "AWS::Logs::LogGroup").items() if item[0].startswith("It"))
    parts = ["/aws/ecs/containerinsights/", name or NAME, "/performance"]
    assert group["Properties"] == {
        "LogGroupName": "".join(parts) if name else {"Fn::Join": ["", parts]},
        "RetentionInDays": 7,
    }
    assert (id in template["Resources"][LOGICAL_ID]["DependsOn"]) == bool(name)


def test_fargate_may_use_the_storage_key_for_this_cluster_only():
    def storage(kit):
        return ecs.ManagedStorageConfiguration(fargate_ephemeral_storage_kms_key=kms.Key(kit.stack, "Key"))

    policy = properties(ecs_cluster(cluster_name="web", managed_storage_configuration=storage), "AWS::KMS::Key")

    fargate = [
        one for one in policy["KeyPolicy"]["Statement"] if one["Principal"] == {"Service": "fargate.amazonaws.com"}
    ]
    assert [one["Action"] for one in fargate] == ["kms:GenerateDataKeyWithoutPlaintext", "kms:CreateGrant"]
    assert all(
        one["Condition"]["StringEquals"]["kms:EncryptionContext:aws:ecs:clusterName"] == "web" for one in fargate
    )


def test_grants_cover_this_cluster_and_its_tasks():
    kit = Kit()
    cluster, role = kit.add(EcsCluster), kit.role("Operator", "ec2")
    cluster.grant_task_protection(role)
    cluster.grant_execute_command(role)

    (policy,) = (one for id, one in kit.template()["Resources"].items() if id.startswith("OperatorDefaultPolicy"))

    on_tasks = kit.stack.resolve(cluster.arn_for_tasks("*"))
    assert on_tasks["Fn::Join"][1][-3:] == [":task/", NAME, "/*"]
    assert [(one["Action"], one["Resource"]) for one in policy["Properties"]["PolicyDocument"]["Statement"]] == [
        (["ecs:GetTaskProtection", "ecs:UpdateTaskProtection"], on_tasks),
        (["ecs:ExecuteCommand", "ecs:DescribeTasks"], on_tasks),
        ("ecs:ExecuteCommand", ARN),
    ]


def test_native_grants_cover_this_clusters_tasks():
    kit = Kit()
    cluster = kit.add(EcsCluster)

    (statement,) = cluster.grants.task_protection(kit.role("Task", "ecs-tasks")).principal_statements

    assert kit.stack.resolve(statement.resources) == [kit.stack.resolve(cluster.arn_for_tasks("*"))]


def test_metrics_are_this_clusters():
    kit = Kit()
    it = kit.add(EcsCluster)
    makers = [
        it.metric_cpu_utilization,
        it.metric_memory_utilization,
        it.metric_cpu_reservation,
        it.metric_memory_reservation,
    ]

    metrics = [make(statistic="Maximum") for make in makers]

    assert [one.metric_name for one in metrics] == [
        "CPUUtilization",
        "MemoryUtilization",
        "CPUReservation",
        "MemoryReservation",
    ]
    for one in metrics:
        assert (one.namespace, one.statistic, kit.stack.resolve(one.dimensions)) == (
            "AWS/ECS",
            "Maximum",
            {"ClusterName": NAME},
        )


def test_imported_values_pass_at_synth():
    template = ecs_cluster(
        cluster_name=lambda _: Fn.import_value("name"),
        capacity_providers=lambda _: Fn.split(",", Fn.import_value("providers")),
        default_capacity_provider_strategy=strategy(("FARGATE", 1, None)),
    )

    declared = template["Resources"][LOGICAL_ID]["Properties"]
    assert declared["ClusterName"] == {"Fn::ImportValue": "name"}
    assert declared["CapacityProviders"] == {"Fn::Split": [",", {"Fn::ImportValue": "providers"}]}
