import json

import pytest
from aws_cdk import App, CfnOutput, CfnParameter, Duration, Stack, Tags
from aws_cdk import aws_applicationautoscaling as appscaling
from aws_cdk import aws_autoscaling as autoscaling
from aws_cdk import aws_certificatemanager as acm
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_elasticloadbalancingv2 as elbv2
from aws_cdk import aws_logs as logs
from aws_cdk import aws_secretsmanager as secretsmanager
from aws_cdk import aws_servicediscovery as cloud_map
from aws_cdk import aws_sqs as sqs
from aws_cdk.assertions import Annotations, Match, Template
from constructs import Construct

from cdk_settle import EcsCluster, FargateWebService, InvalidProps

IMAGE = ecs.ContainerImage.from_registry("web:1")
CERTIFICATE = "arn:aws:acm:eu-west-1:111111111111:certificate/1"
PROVIDERS = ["FARGATE", "FARGATE_SPOT"]


def share(provider, weight=1, base=None):
    return ecs.CapacityProviderStrategy(capacity_provider=provider, weight=weight, base=base)


@pytest.fixture
def stack():
    return Stack(App(), "Shop")


def our_cluster(stack, **props):
    return EcsCluster(stack, "Cluster", capacity_providers=PROVIDERS, **props)


def native_cluster(stack):
    return ecs.Cluster(stack, "Cluster", enable_fargate_capacity_providers=True)


def web(stack, cluster=None, **props):
    return FargateWebService(stack, "Web", **{"cluster": cluster or our_cluster(stack), "image": IMAGE, **props})


def template_entry_of(construct):
    """The template's entry for a construct's main resource."""
    stack = Stack.of(construct)
    logical_id = stack.resolve(construct.node.default_child.logical_id)
    return Template.from_stack(stack).to_json()["Resources"][logical_id]


def resources_of_type(stack, kind):
    return [one["Properties"] for one in Template.from_stack(stack).find_resources(f"AWS::{kind}").values()]


def open_ports(stack):
    rules = [
        rule
        for group in resources_of_type(stack, "EC2::SecurityGroup")
        for rule in group.get("SecurityGroupIngress", [])
    ]
    return sorted(rule["FromPort"] for rule in rules if rule.get("CidrIp") == "0.0.0.0/0")


def test_defaults_are_safe(stack):
    service = template_entry_of(web(stack).service)["Properties"]

    assert service["DeploymentConfiguration"]["DeploymentCircuitBreaker"] == {"Enable": True, "Rollback": True}
    assert service["DeploymentConfiguration"]["MinimumHealthyPercent"] == 100
    assert service["NetworkConfiguration"]["AwsvpcConfiguration"]["AssignPublicIp"] == "DISABLED"
    assert service["LaunchType"] == "FARGATE"
    assert "DesiredCount" not in service
    (target,) = resources_of_type(stack, "ApplicationAutoScaling::ScalableTarget")
    assert (target["MinCapacity"], target["MaxCapacity"]) == (2, 2)
    assert all("RetentionInDays" in group for group in resources_of_type(stack, "Logs::LogGroup"))
    assert len(resources_of_type(stack, "ElasticLoadBalancingV2::TargetGroup")) == 1
    assert open_ports(stack) == [80]
    Annotations.from_stack(stack).has_no_warning("*", Match.any_value())


@pytest.mark.parametrize("make_cluster", [our_cluster, native_cluster])
def test_follows_a_strategy_that_the_cluster_gets_later(stack, make_cluster):
    cluster = make_cluster(stack)
    site = web(stack, cluster)
    cluster.add_default_capacity_provider_strategy([share("FARGATE", base=2), share("FARGATE_SPOT", 3)])

    service = template_entry_of(site.service)
    assert "LaunchType" not in service["Properties"]
    assert service["Properties"]["CapacityProviderStrategy"] == [
        {"CapacityProvider": "FARGATE", "Weight": 1, "Base": 2},
        {"CapacityProvider": "FARGATE_SPOT", "Weight": 3},
    ]
    attachments = Template.from_stack(stack).find_resources("AWS::ECS::ClusterCapacityProviderAssociations")
    assert len(attachments) == (make_cluster is native_cluster)
    assert set(attachments) <= set(service["DependsOn"])


def test_follows_the_strategy_of_a_cluster_in_another_stack(stack):
    cluster = our_cluster(stack, default_capacity_provider_strategy=[share("FARGATE_SPOT")])
    service = template_entry_of(web(Stack(stack.node.root, "Site"), cluster).service)["Properties"]

    assert service["CapacityProviderStrategy"] == [{"CapacityProvider": "FARGATE_SPOT", "Weight": 1}]


@pytest.mark.parametrize("make_cluster", [our_cluster, native_cluster])
def test_stays_on_fargate_and_warns_when_the_cluster_prefers_instances(stack, make_cluster):
    cluster = make_cluster(stack)
    image = ecs.EcsOptimizedImage.amazon_linux2023()
    group = autoscaling.AutoScalingGroup(
        stack, "Hosts", vpc=cluster.vpc, instance_type=ec2.InstanceType("m6i.large"), machine_image=image
    )
    provider = ecs.AsgCapacityProvider(stack, "Provider", auto_scaling_group=group)
    cluster.add_asg_capacity_provider(provider)
    cluster.add_default_capacity_provider_strategy([share(provider.capacity_provider_name)])

    site = web(stack, cluster)

    Annotations.from_stack(stack).has_warning("*", Match.string_like_regexp("Shop/Cluster is not for Fargate"))
    service = template_entry_of(site.service)["Properties"]
    assert service["LaunchType"] == "FARGATE"
    assert "CapacityProviderStrategy" not in service


def test_an_imported_cluster_takes_the_services_own_strategy(stack):
    cluster = ecs.Cluster.from_cluster_attributes(stack, "Cluster", cluster_name="shared", vpc=ec2.Vpc(stack, "Vpc"))
    service = template_entry_of(web(stack, cluster, capacity_provider_strategies=[share("FARGATE_SPOT")]).service)[
        "Properties"
    ]

    assert (service["Cluster"], service.get("LaunchType")) == ("shared", None)
    assert service["CapacityProviderStrategy"] == [{"CapacityProvider": "FARGATE_SPOT", "Weight": 1}]


@pytest.mark.parametrize("kind", [EcsCluster, ecs.Cluster])
def test_a_provider_that_the_cluster_lacks_fails_the_synth(stack, kind):
    web(stack, kind(stack, "Cluster"), capacity_provider_strategies=[share("FARGATE_SPOT")])

    with pytest.raises(RuntimeError, match="names 'FARGATE_SPOT', which Shop/Cluster does not have"):
        Template.from_stack(stack)


def test_blue_green_over_https_keeps_the_test_listener_closed(stack):
    certificate = acm.Certificate.from_certificate_arn(stack, "Certificate", CERTIFICATE)
    site = web(stack, certificate=certificate, blue_green=True, health_check=elbv2.HealthCheck(path="/up"))

    service = template_entry_of(site.service)["Properties"]
    assert service["DeploymentConfiguration"]["Strategy"] == "BLUE_GREEN"
    assert service["DeploymentConfiguration"]["BakeTimeInMinutes"] == 5
    advanced = service["LoadBalancers"][0]["AdvancedConfiguration"]
    assert advanced["AlternateTargetGroupArn"] == stack.resolve(site.alternate_target_group.target_group_arn)
    assert advanced["ProductionListenerRule"] == stack.resolve(site.production_rule.listener_rule_arn)
    assert advanced["TestListenerRule"] == stack.resolve(site.test_rule.listener_rule_arn)
    listeners = resources_of_type(stack, "ElasticLoadBalancingV2::Listener")
    assert {one["Port"]: (one["Protocol"], one["DefaultActions"][0]["Type"]) for one in listeners} == {
        80: ("HTTP", "redirect"),
        443: ("HTTPS", "fixed-response"),
        8080: ("HTTPS", "fixed-response"),
    }
    assert [one["HealthCheckPath"] for one in resources_of_type(stack, "ElasticLoadBalancingV2::TargetGroup")] == [
        "/up",
        "/up",
    ]
    assert open_ports(stack) == [80, 443]
    assert site.url.startswith("https://")


def test_an_internal_load_balancer_admits_nobody_by_default(stack):
    assert template_entry_of(web(stack, public_load_balancer=False).load_balancer)["Properties"]["Scheme"] == "internal"
    assert open_ports(stack) == []


def test_tasks_in_public_subnets_get_an_address_to_pull_their_image(stack):
    public = ec2.SubnetConfiguration(name="Public", subnet_type=ec2.SubnetType.PUBLIC)
    site = web(stack, our_cluster(stack, vpc=ec2.Vpc(stack, "Vpc", subnet_configuration=[public])))

    network = template_entry_of(site.service)["Properties"]["NetworkConfiguration"]["AwsvpcConfiguration"]
    assert network["AssignPublicIp"] == "ENABLED"


def test_grants_and_fluent_bit_use_the_task_role(stack):
    site = web(stack, firelens=True)
    sqs.Queue(stack, "Orders").grant_send_messages(site)

    policy = json.dumps(template_entry_of(site.task_definition.task_role.node.find_child("DefaultPolicy")))
    assert "sqs:SendMessage" in policy
    assert "logs:PutLogEvents" in policy


def test_peers_reach_the_container_port(stack):
    cluster = our_cluster(stack)
    client = ec2.SecurityGroup(stack, "Client", vpc=cluster.vpc)
    client.connections.allow_to_default_port(web(stack, cluster, container_port=3000))

    rules = [
        (one["SourceSecurityGroupId"], one["ToPort"]) for one in resources_of_type(stack, "EC2::SecurityGroupIngress")
    ]
    assert (stack.resolve(client.security_group_id), 3000) in rules


def test_service_tags_reach_nothing_else(stack):
    site = web(stack, blue_green=True, tags={"team": "web", "tier": "any"}, service_tags={"tier": "front"})

    assert template_entry_of(site.service)["Properties"]["Tags"] == [
        {"Key": "team", "Value": "web"},
        {"Key": "tier", "Value": "front"},
    ]
    assert json.dumps(Template.from_stack(stack).to_json()).count('"front"') == 1
    assert {"Key": "team", "Value": "web"} in template_entry_of(site.load_balancer)["Properties"]["Tags"]


def test_service_connect_uses_the_clusters_namespace(stack):
    cluster = our_cluster(stack)
    namespace = cluster.add_default_cloud_map_namespace(name="mesh", type=cloud_map.NamespaceType.HTTP)
    site = web(stack, cluster, service_connect_name="shop", container_port=3000)

    connect = template_entry_of(site.service)["Properties"]["ServiceConnectConfiguration"]
    assert connect["Namespace"] == stack.resolve(namespace.namespace_arn)
    assert connect["Services"][0]["ClientAliases"] == [{"DnsName": "shop", "Port": 3000}]


def test_metrics_name_the_service_or_its_load_balancer(stack):
    site = web(stack)
    of_service = [site.metric("LiveTaskCount"), site.metric_cpu_utilization(), site.metric_memory_utilization()]
    of_balancer = [site.metric_request_count(), site.metric_target_response_time(), site.metric_server_errors()]

    assert [one.metric_name for one in of_service] == ["LiveTaskCount", "CPUUtilization", "MemoryUtilization"]
    assert all(set(one.dimensions) == {"ClusterName", "ServiceName"} for one in of_service)
    names = ["RequestCount", "TargetResponseTime", "HTTPCode_Target_5XX_Count"]
    assert [one.metric_name for one in of_balancer] == names
    assert all(set(one.dimensions) == {"LoadBalancer"} for one in of_balancer)
    assert site.metric_cpu_utilization(statistic="Maximum").statistic == "Maximum"


def test_takes_values_that_are_known_only_at_deploy_time(stack):
    most = CfnParameter(stack, "Most", type="Number").value_as_number
    web(stack, max_task_count=most, target_cpu_percent=50, service_name=CfnParameter(stack, "Name").value_as_string)

    assert resources_of_type(stack, "ApplicationAutoScaling::ScalableTarget")[0]["MaxCapacity"] == {"Ref": "Most"}


def templates_with_everything(path, moved_from=None):
    app = App()
    stack, other = Stack(app, "Shop"), Stack(app, "Other")
    cluster = our_cluster(stack, default_capacity_provider_strategy=[share("FARGATE_SPOT")])
    *parents, id = path.split("/")
    site = FargateWebService(
        Construct(stack, *parents) if parents else stack,
        id,
        cluster=cluster,
        image=IMAGE,
        environment={"MODE": "live"},
        secrets={"TOKEN": ecs.Secret.from_secrets_manager(secretsmanager.Secret(stack, "Token"))},
        cpu_architecture=ecs.CpuArchitecture.ARM64,
        certificate=acm.Certificate.from_certificate_arn(stack, "Certificate", CERTIFICATE),
        blue_green=True,
        max_task_count=9,
        target_cpu_percent=60,
        target_memory_percent=70,
        enable_execute_command=True,
        service_connect_name="shop",
        service_connect_namespace=cloud_map.HttpNamespace(stack, "Mesh", name="mesh"),
        firelens=True,
        tags={"team": "web"},
        service_tags={"tier": "front"},
        moved_from=moved_from,
    )
    for home in stack, other:
        database = ec2.SecurityGroup(home, "Database", vpc=cluster.vpc, allow_all_outbound=False)
        database.connections.allow_from(site, ec2.Port.tcp(5432))
        database.connections.allow_to_default_port(site)
        database.connections.allow_to_default_port(site.test_listener)
        site.metric_server_errors().create_alarm(home, "Errors", threshold=1, evaluation_periods=1)
        CfnOutput(home, "Url", value=site.url)
    sqs.Queue(stack, "Orders").grant_send_messages(site)
    site.task_definition.add_container("agent", image=IMAGE, logging=ecs.LogDrivers.aws_logs(stream_prefix="agent"))
    site.scaling.scale_on_request_count("Requests", requests_per_target=100, target_group=site.target_group)
    steps = [appscaling.ScalingInterval(upper=1, change=-1), appscaling.ScalingInterval(lower=2, change=1)]
    site.scaling.scale_on_metric("Slow", metric=site.metric_target_response_time(), scaling_steps=steps)
    Tags.of(site).add("later", "too")
    templates = [Template.from_stack(one).to_json() for one in (stack, other)]
    for resource in (one for template in templates for one in template["Resources"].values()):
        # CDK sorts DependsOn by construct path, but CloudFormation and cdk diff ignore the order.
        resource.get("DependsOn", []).sort()
    return templates


@pytest.mark.parametrize(
    ("old", "new", "moved_from"),
    [("Web", "Alpha", "Web"), ("Web", "Site/Front", "Shop/Web"), ("Site/Web", "Zulu", "Site/Web")],
)
@pytest.mark.slow
def test_a_move_changes_no_template(old, new, moved_from):
    before = templates_with_everything(old)

    assert templates_with_everything(new, moved_from) == before
    assert templates_with_everything(new) != before


@pytest.mark.parametrize(
    ("props", "message"),
    [
        ({"cluster": "web"}, "cluster is 'web', but must be an EcsCluster or an ecs.ICluster"),
        ({"image": "nginx"}, "image is 'nginx', but must be an ecs.ContainerImage"),
        ({"image": None}, "image is None, but must be given"),
        ({"certificate": CERTIFICATE}, "certificate is 'arn:aws:acm:.*from_certificate_arn"),
        ({"container_port": 0}, "container_port is 0, but must be a whole number from 1 to 65535"),
        ({"container_port": "80"}, "container_port is '80', but must be a whole number"),
        ({"cpu": 300}, "cpu is 300, but must be one of 256, 512"),
        ({"cpu": 1024, "memory_limit_mib": 512}, "memory_limit_mib is 512, but must be one of 2048, .* cpu of 1024"),
        ({"command": "serve --fast"}, "command is 'serve --fast', but must be a list"),
        ({"environment": {"PORT": 80}}, r"environment\['PORT'\] is of type int, but must be a str"),
        ({"secrets": {"TOKEN": "hunter2"}}, r"secrets\['TOKEN'\] is of type str, but must be an ecs.Secret[^2]*$"),
        ({"service_name": "my web"}, "service_name is 'my web', but must be up to 255 letters"),
        ({"blue_green": "false"}, "blue_green is 'false', but must be True or False"),
        ({"bake_time": Duration.minutes(2)}, "bake_time is given, which needs blue_green"),
        ({"blue_green": True, "bake_time": 2}, "bake_time is 2, but must be a Duration"),
        (
            {"blue_green": True, "bake_time": Duration.seconds(90)},
            "bake_time is 1 minute 30 seconds, but must be whole",
        ),
        ({"blue_green": True, "bake_time": Duration.days(2)}, "bake_time is 2 days, but .* up to a day"),
        ({"blue_green": True, "test_listener_port": 80}, "test_listener_port is 80, but must be another port"),
        ({"max_task_count": 1}, "max_task_count is 1, but must be at least min_task_count, which is 2"),
        ({"target_cpu_percent": 60}, "target_cpu_percent is 60, but there is no room to scale: set max_task_count"),
        ({"target_memory_percent": 0.6}, "target_memory_percent is 0.6, but must be a percentage from 1 to 100"),
        ({"min_task_count": 0, "max_task_count": 2, "target_cpu_percent": 60}, "min_task_count is 0, but must be at"),
        ({"service_connect_name": "Shop"}, "service_connect_name is 'Shop', but must be up to 64 lower-case"),
        ({"service_connect_name": "shop"}, "service_connect_name is 'shop', but there is no namespace: give"),
        ({"firelens_options": {"Name": "stdout"}}, "firelens_options is given, which needs firelens"),
        ({"firelens": True, "firelens_options": {"region": "x"}}, "firelens_options has no Name"),
        ({"log_retention": 7}, "log_retention is 7, but must be one of logs.RetentionDays"),
        ({"service_tags": {"aws:x": "y"}}, "service_tags has 'aws:x'.* does not start with aws:"),
        ({"capacity_provider_strategies": [share("hosts")]}, "capacity_provider_strategies names 'hosts', but may"),
        ({"capacity_provider_strategies": [share("FARGATE", 0)]}, "capacity_provider_strategies has no weight"),
        ({"task_subnets": ec2.SubnetSelection(availability_zones=["none"])}, "task_subnets selects no subnet"),
        ({"moved_from": ""}, "moved_from is '', but must be"),
    ],
)
def test_bad_input_names_the_construct_the_prop_and_the_fix(stack, props, message):
    with pytest.raises(InvalidProps, match=f"^Shop/Web: {message}"):
        web(stack, **props)


def test_a_given_log_group_keeps_its_own_retention(stack):
    with pytest.raises(InvalidProps, match="log_group and log_retention exclude each other"):
        web(stack, log_group=logs.LogGroup(stack, "Mine"), log_retention=logs.RetentionDays.ONE_DAY)


def test_a_vpc_of_one_zone_is_refused(stack):
    with pytest.raises(InvalidProps, match="needs public subnets in two zones, but Shop/Vpc has them in 1"):
        web(stack, our_cluster(stack, vpc=ec2.Vpc(stack, "Vpc", max_azs=1)))
