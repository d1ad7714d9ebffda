"""Tests ProviderSettings on new stacks and on stacks that are already deployed."""

import json
import re

import pytest
from aws_cdk import Environment, RemovalPolicy, Stack, Stage
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk.assertions import Template

from cdk_settle import DriftCheck, EcsCluster, EmrCluster, ProviderSettings
from tests.support.kinds import EMR, ONE_OF_EACH
from tests.support.stacks import live
from tests.support.templates import LOGICAL_ID, Kit, ecs_cluster, synth

HERE = Environment(account="000000000000", region="us-east-1")


def applying(**settings):
    def apply(kit, _=None):
        ProviderSettings(**{k: v(kit) if callable(v) else v for k, v in settings.items()}).apply_to(kit.app)

    return apply


def properties(template, name):
    return template["Resources"][f"SettleProvider{name}"]["Properties"]


def with_nat(kit):
    return ec2.Vpc(kit.stack, "Egress", max_azs=1)


EVERYTHING = {
    "vpc": with_nat,
    "encryption_key": lambda kit: kms.Key(kit.stack, "Key"),
    "log_retention": logs.RetentionDays.ONE_YEAR,
    "tracing": lambda_.Tracing.ACTIVE,
    "memory_size": 512,
    "reserved_concurrent_executions": 10,
}


def test_each_setting_reaches_the_function_the_waiter_and_the_log():
    template = ecs_cluster(also=applying(**EVERYTHING))

    function, waiter, log = (properties(template, name) for name in ("Function", "Waiter", "Logs"))
    key = function["KmsKeyArn"]
    assert (log["KmsKeyId"], log["RetentionInDays"], waiter["EncryptionConfiguration"]["KmsKeyId"]) == (key, 365, key)
    assert (function["MemorySize"], function["ReservedConcurrentExecutions"]) == (512, 10)
    assert (function["TracingConfig"], waiter["TracingConfiguration"]) == ({"Mode": "Active"}, {"Enabled": True})
    assert "PrivateSubnet" in str(function["VpcConfig"]["SubnetIds"])
    assert "kms:EncryptionContext:aws:logs:arn" in str(template["Resources"][key["Fn::GetAtt"][0]])
    needs = " ".join(template["Resources"]["SettleProviderFunction"]["DependsOn"])
    assert re.search("PrivateSubnet1DefaultRoute.*SettleProviderRoleDefaultPolicy", needs)


def test_a_drift_check_shares_the_network_the_key_and_the_log_settings():
    def build(kit, _):
        DriftCheck(kit.stack, "Drift")
        applying(**EVERYTHING)(kit)

    resources = ecs_cluster(also=build)["Resources"].values()

    functions = [one["Properties"] for one in resources if one["Type"] == "AWS::Lambda::Function"]
    assert [{"VpcConfig", "KmsKeyArn", "TracingConfig"} <= one.keys() for one in functions] == [True, True]
    assert {one["Properties"]["RetentionInDays"] for one in resources if one["Type"] == "AWS::Logs::LogGroup"} == {365}


@pytest.mark.parametrize("kind", ONE_OF_EACH, ids=str)
def test_adding_and_removing_settings_replaces_nothing_and_keeps_the_service_token(cloud, stack, kind):
    def ids():
        return [stack.physical_id(f"SettleProvider{name}") for name in ("Function", "Waiter", "Logs")], live(cloud)

    stack.create(kind.template())
    before = ids()

    for also, team in ((applying(**EVERYTHING), "a"), (applying(**EVERYTHING), "b"), (None, "b"), (None, "c")):
        # Once the KMS key is removed, the provider can no longer read its earlier state machine executions.
        stack.emulator.tolerates_access_denied = also is None
        stack.update(kind.template(also=also, tags={"team": team}))
        assert ids() == before
    stack.delete()


@pytest.mark.parametrize("also", [None, applying(log_removal_policy=RemovalPolicy.RETAIN)])
def test_the_log_can_outlive_a_failed_first_deploy(cloud, stack, all_native_types, also):
    cloud.faults.ecs_cluster_fails()

    stack.refuse(ecs_cluster(also=also))

    groups = [group["logGroupName"] for group in cloud.client("logs").describe_log_groups()["logGroups"]]
    assert ["SettleProviderLogs" in name for name in groups] == ([True] if also else [])


def test_the_settings_nearest_to_the_stack_decide_each_one():
    def both(kit, _):
        ProviderSettings(memory_size=1024).apply_to(kit.stack)
        applying(memory_size=512, log_retention=logs.RetentionDays.INFINITE)(kit)

    template = ecs_cluster(also=both)

    assert properties(template, "Function")["MemorySize"] == 1024
    assert "Properties" not in template["Resources"]["SettleProviderLogs"]


def imported_roles(kit):
    role, waiter_role = (iam.Role.from_role_name(kit.stack, name, name) for name in ("function", "waiter"))
    ProviderSettings(role=role, waiter_role=waiter_role).apply_to(kit.stack)


def annotation_texts(kit, level):
    kit.template()
    entries = kit.stack.node.find_child("SettleProvider").node.metadata
    return [one.data for one in entries if one.type == f"aws:cdk:{level}"]


def printed_policies(kit):
    texts = [re.search(r"trust (\S+), .*?:\n(\{.*\})", one, re.DOTALL) for one in annotation_texts(kit, "info")]
    return {text[1]: json.loads(text[2]) for text in texts}


def make_roles(world, policies):
    def role(name, service):
        trust = {"Statement": [{"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"}]}
        inline = [{"PolicyName": "Printed", "PolicyDocument": policies[service]}]
        made = {"RoleName": name, "AssumeRolePolicyDocument": trust, "Policies": inline}
        return {"Type": "AWS::IAM::Role", "Properties": made}

    roles = {"A": role("function", "lambda.amazonaws.com"), "B": role("waiter", "states.amazonaws.com")}
    assert world.stack("Platform").deploy({"Resources": roles}).ok


@pytest.mark.parametrize("kind", ONE_OF_EACH, ids=str)
def test_the_printed_policies_are_enough_for_roles_that_are_made_before_the_stack(cloud, world, stack, kind):
    def app(**props):
        kit = Kit(env=HERE)
        kit.add(kind.build.construct, **{**kind.build.defaults, **kind.always, **props})
        imported_roles(kit)
        return kit

    make_roles(world, printed_policies(app()))

    stack.create(app().template())
    assert kind.is_changed(cloud, stack.update(app(**kind.in_place).template()).physical_id)
    assert [id for id in stack.resources if re.match("SettleProvider.*(Role|Policy)", id)] == []
    stack.delete()
    assert live(cloud) == []


def test_a_printed_policy_reaches_only_this_stacks_resources_and_roles():
    kit = Kit(env=HERE)
    kit.add(EmrCluster, release_label="emr-7.5.0", service_role=kit.role("Emr", "elasticmapreduce", role_name="emr"))
    imported_roles(kit)

    statements = {one["Action"][-1]: one for one in printed_policies(kit)["lambda.amazonaws.com"]["Statement"]}

    stack_ids = "arn:aws:cloudformation:us-east-1:000000000000:stack/App/*"
    condition = {"StringLike": {"aws:ResourceTag/settle:stack": stack_ids}}
    assert statements["elasticmapreduce:TerminateJobFlows"]["Condition"] == condition
    passed = [arn.rpartition(":")[2] for arn in statements["iam:PassRole"]["Resource"]]
    assert re.fullmatch(r"role/emr role/App-ItInstanceRole\w{8}-\*", " ".join(passed))


def test_roles_can_be_supplied_to_a_deployed_stack_and_still_guard_against_renames(cloud, world, stack):
    def app(id):
        kit = Kit(env=HERE)
        kit.add(EmrCluster, id, release_label="emr-7.5.0", termination_protected=True)
        imported_roles(kit)
        return kit

    cluster = stack.create(EMR.template(termination_protected=True))
    make_roles(world, printed_policies(app("It")))

    assert stack.update(app("It").template()).physical_id == cluster.physical_id
    assert "this update removes" in stack.refuse(app("Renamed").template()).reason


def isolated(*endpoints, **more):
    def build(kit, _):
        for name in endpoints:
            if name == "s3":
                kit.vpc.add_gateway_endpoint(name, service=ec2.GatewayVpcEndpointAwsService.S3)
            else:
                kit.vpc.add_interface_endpoint(name, service=ec2.InterfaceVpcEndpointAwsService(name))
        applying(vpc=kit.vpc, **more)(kit)

    return build


@pytest.mark.parametrize(
    ("also", "message"),
    [
        (isolated(), "PrivateSubnet1 has no route out.* endpoints for cloudformation, ecs, s3, states\\."),
        (isolated("cloudformation", "ecs", "states"), "endpoints for s3\\."),
        (isolated(vpc_subnets={"subnet_type": ec2.SubnetType.PUBLIC}), "PublicSubnet1 is public"),
        (isolated(vpc_subnets=ec2.SubnetSelection(subnet_group_name="Nope")), "vpc_subnets cannot be selected"),
    ],
)
def test_a_network_that_would_hang_the_stack_is_refused(also, message):
    with pytest.raises(RuntimeError, match=message):
        ecs_cluster(also=also)


def test_a_security_group_without_egress_is_refused():
    def closed(kit, _):
        vpc = with_nat(kit)
        applying(vpc=vpc, security_groups=[ec2.SecurityGroup(kit.stack, "G", vpc=vpc, allow_all_outbound=False)])(kit)

    with pytest.raises(RuntimeError, match="allow no outbound traffic"):
        ecs_cluster(also=closed)


def test_vpc_endpoints_pass_the_network_check_and_are_deleted_after_the_function():
    template = ecs_cluster(also=isolated("cloudformation", "ecs", "s3", "states"))

    endpoints = {id for id, one in template["Resources"].items() if one["Type"] == "AWS::EC2::VPCEndpoint"}
    assert len(endpoints & set(template["Resources"]["SettleProviderFunction"]["DependsOn"])) == 4


def test_the_network_check_can_be_turned_off():
    assert "VpcConfig" in properties(ecs_cluster(also=isolated(check_network=False)), "Function")


def test_a_vpc_of_another_stack_is_checked_too():
    def build(kit):
        kinds = [ec2.SubnetConfiguration(name="Own", subnet_type=ec2.SubnetType.PRIVATE_ISOLATED)]
        vpc = ec2.Vpc(Stack(kit.app, "Network"), "Vpc", max_azs=1, subnet_configuration=kinds)
        vpc.add_gateway_endpoint("S3", service=ec2.GatewayVpcEndpointAwsService.S3)
        EcsCluster(kit.stack, "It")
        applying(vpc=vpc)(kit)

    with pytest.raises(RuntimeError, match=r"endpoints for cloudformation, ecs, states\."):
        synth(build)


def stack_with_own_network(scope, id, nat_gateways):
    stack = Stack(scope, id)
    vpc = ec2.Vpc(stack, "Vpc", max_azs=1, nat_gateways=nat_gateways, subnet_configuration=ec2.Vpc.DEFAULT_SUBNETS)
    vpc.add_gateway_endpoint("S3", service=ec2.GatewayVpcEndpointAwsService.S3)
    EcsCluster(stack, "It")
    ProviderSettings(vpc=vpc).apply_to(stack)
    return stack, vpc


def test_stacks_of_one_class_keep_their_networks_apart():
    kit = Kit()
    stacks = [stack_with_own_network(kit.app, id, nat_gateways=1)[0] for id in ("Dev", "Prod")]
    kit.app.synth()
    assert [one.dependencies for one in stacks] == [[], []]

    kit = Kit()
    stack_with_own_network(kit.app, "Dev", nat_gateways=0)
    stack_with_own_network(kit.app, "Prod", nat_gateways=1)
    with pytest.raises(RuntimeError, match="Dev/Vpc/PrivateSubnet1 has no route out"):
        kit.app.synth()


def test_an_endpoint_of_a_later_stack_is_no_dependency():
    kit = Kit()
    first, vpc = stack_with_own_network(kit.app, "First", nat_gateways=1)
    ec2.InterfaceVpcEndpoint(kit.stack, "Sns", vpc=vpc, service=ec2.InterfaceVpcEndpointAwsService.SNS)

    kit.app.synth()

    assert first.dependencies == []


@pytest.mark.parametrize("is_applied_first", [True, False])
def test_an_apps_settings_apply_to_a_stage_unless_the_stage_overrides_them(is_applied_first):
    kit = Kit()
    of_the_app = applying(memory_size=512, reserved_concurrent_executions=7)
    if is_applied_first:
        of_the_app(kit)
    stage = Stage(kit.app, "Prod")
    ProviderSettings(memory_size=1024).apply_to(stage)
    EcsCluster(stack := Stack(stage, "Data"), "It")
    if not is_applied_first:
        of_the_app(kit)

    function = properties(Template.from_stack(stack).to_json(), "Function")

    assert (function["MemorySize"], function["ReservedConcurrentExecutions"]) == (1024, 7)


def test_an_alias_is_refused_since_no_policy_can_name_it():
    with pytest.raises(ValueError, match="encryption_key is an alias"):
        ProviderSettings(encryption_key=kms.Alias.from_alias_name(Kit().stack, "Alias", "alias/company"))


def warnings_of(build):
    kit = Kit()
    EcsCluster(kit.stack, "It")
    build(kit)
    return annotation_texts(kit, "warning")


@pytest.mark.parametrize("kind", ["private", "isolated"])
def test_imported_subnets_get_a_warning_unless_they_are_known_to_route_out(kind):
    def imported(kit):
        subnets = {f"{kind}_subnet_ids": ["subnet-1"], f"{kind}_subnet_route_table_ids": ["rtb-1"]}
        return ec2.Vpc.from_vpc_attributes(kit.stack, "Vpc", vpc_id="vpc-1", availability_zones=["a"], **subnets)

    warned = ["cloudformation, ecs, s3, states" in text for text in warnings_of(applying(vpc=imported))]

    assert warned == ([] if kind == "private" else [True])


def test_an_s3_endpoint_with_a_policy_gets_a_warning_about_the_response_bucket():
    def restricted(kit):
        vpc = with_nat(kit)
        ours = iam.PolicyStatement(actions=["s3:*"], principals=[iam.AnyPrincipal()], resources=["arn:aws:s3:::ours/*"])
        vpc.add_gateway_endpoint("S3", service=ec2.GatewayVpcEndpointAwsService.S3).add_to_policy(ours)
        return vpc

    (warning,) = warnings_of(applying(vpc=restricted))

    assert "cloudformation-custom-resource-response-" in warning


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"log_removal_policy": RemovalPolicy.SNAPSHOT}, "log_removal_policy is .*, but must be DESTROY, RETAIN"),
        ({"reserved_concurrent_executions": 0}, "reserved_concurrent_executions is 0, but must be .* from 1"),
        ({"memory_size": "512"}, "memory_size is '512', but must be a whole number from 128"),
        ({"log_retention": 30}, "log_retention is 30, but must be of type RetentionDays"),
        ({"role": "arn:aws:iam::1:role/a"}, "role is .*, but must be of type IRole"),
        ({"vpc_subnets": ec2.SubnetSelection()}, "vpc_subnets is given, which needs a vpc"),
    ],
)
def test_bad_input_is_refused_by_name(settings, message):
    with pytest.raises(ValueError, match=message):
        ProviderSettings(**settings)


def test_a_key_of_another_region_is_refused():
    def build(kit):
        EcsCluster(kit.stack, "It")
        applying(encryption_key=kms.Key.from_key_arn(kit.stack, "Key", "arn:aws:kms:eu-west-1:000000000000:key/1"))(kit)

    with pytest.raises(RuntimeError, match="encryption_key is in eu-west-1, but this stack is in us-east-1"):
        synth(build, env=HERE)


def test_a_construct_within_a_stack_is_refused():
    with pytest.raises(ValueError, match="needs an App, a Stage or a Stack"):
        ecs_cluster(also=lambda _, cluster: ProviderSettings().apply_to(cluster))


def test_dropping_the_supplied_roles_together_with_the_last_cluster_leaks_none(cloud, world, stack):
    def app(has_both):
        kit = Kit(env=HERE)
        kit.add(EcsCluster, "Other")
        if has_both:
            kit.add(EmrCluster, release_label="emr-7.5.0")
            imported_roles(kit)
        return kit

    make_roles(world, printed_policies(app(has_both=True)))
    cluster = stack.create(app(has_both=True).template()).physical_id
    world.tolerates_access_denied = True

    result = stack.refuse(app(has_both=False).template())

    assert "in a deploy of its own" in result.reason
    assert (stack.physical_id(LOGICAL_ID), result.writes) == (cluster, [])
