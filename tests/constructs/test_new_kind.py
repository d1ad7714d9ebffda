"""A kind that is defined in this file alone works with the provider, DriftCheck, ProviderSettings and cdk-nag."""

import json
from types import SimpleNamespace

import pytest
from aws_cdk import NestedStack
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_lambda as lambda_
from cdk_nag import AwsSolutionsChecks

from cdk_settle import DriftCheck, EcsCluster, ProviderSettings
from cdk_settle.nag import SettleChecks, acknowledge_inherent_findings
from cdk_settle.resource.base import CustomResourceConstruct
from cdk_settle.synth.nag_findings import NagRule, NagSuppression
from cdk_settle_handlers.aws.rates import ServiceRateLimits, TokenBucketRate
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.bindings import ApiRequestPath, ApiResponsePath
from cdk_settle_handlers.model.fields import field
from cdk_settle_handlers.model.iam import IamAllowStatement
from cdk_settle_handlers.model.resource import RENAME_REPLACES_RESOURCE, ResourceModel, tags_field
from cdk_settle_handlers.model.types import StringType
from cdk_settle_handlers.runtime.kind import Kind
from cdk_settle_testing import granted_actions
from tests.support.templates import LOGICAL_ID, Kit

TYPE_NAME = "Custom::SettleQueue"


def grants_of(action):
    return lambda scope, condition=None: [
        IamAllowStatement([f"sqs:{action}"], [scope.arn("sqs", "*")], condition or {})
    ]


iam = SimpleNamespace(
    base=grants_of("CreateQueue"),
    check_removal=grants_of("GetQueueAttributes"),
    check_drift=grants_of("ListQueueTags"),
    repair_drift=grants_of("TagQueue"),
)


class QueueModel(ResourceModel):
    type_name, type_display_name, name_field, aws_requires_unique_names, id_pattern = (
        TYPE_NAME,
        "queue",
        "queue_name",
        True,
        "https://.+",
    )
    queue_name = field(
        StringType(),
        "The name.",
        create=ApiRequestPath("QueueName"),
        read=ApiResponsePath("Name"),
        update=RENAME_REPLACES_RESOURCE,
    )
    tags = tags_field(ApiRequestPath("tags"), ApiResponsePath("Tags"))


class Queue(CustomResourceConstruct):
    _properties_model, _arn_attribute_name = QueueModel, "QueueArn"
    _nag_rules = (NagRule("SQS9", lambda properties, _: "QueueName" in properties, "It has no name.", "Name it."),)
    _iam_policy_nag_suppressions = (NagSuppression(r"\w*Policy", r"IAM5.*:sqs:", "Queue names are generated"),)

    def __init__(self, scope, id, *, queue_name=None):
        super().__init__(scope, id)
        self._create_custom_resource(queue_name=queue_name)


@pytest.fixture
def kit(monkeypatch):
    kind = Kind(
        type_name=TYPE_NAME,
        package=__name__,
        model_path="QueueModel",
        manager_path="unused",
        vpc_endpoints={"sqs": "sqs"},
        rate_limits=ServiceRateLimits("sqs", TokenBucketRate(1, 1), TokenBucketRate(1, 1), slow_operations="Create"),
        referencing_cfn_types={"AWS::Lambda::EventSourceMapping": "eventSourceArn"},
    )
    monkeypatch.setitem(KINDS, TYPE_NAME, kind)
    return Kit()


def test_the_kind_gets_a_policy_and_is_listed_in_the_removal_check(kit):
    kit.add(Queue)
    lambda_.CfnEventSourceMapping(kit.stack, "Reader", function_name="read", event_source_arn="arn:aws:sqs:::jobs")

    resources = kit.template()["Resources"]

    assert "sqs:CreateQueue" in json.dumps(resources["SettleProviderQueueManagedPolicy"])
    assert "SettleProviderQueueManagedPolicy" in resources[LOGICAL_ID]["DependsOn"]
    check = resources["SettleProviderRemovalCheck"]["Properties"]
    assert (check["Kind"], check["Resources"]) == (TYPE_NAME, [LOGICAL_ID])
    assert check["Users"] == [{"LogicalId": "Reader", "Uses": ["arn:aws:sqs:::jobs"]}]


def test_the_removal_check_and_drift_check_of_a_parent_stack_get_the_kinds_grants(kit):
    kit.add(EcsCluster)
    Queue(NestedStack(kit.stack, "Nested"), "Jobs")
    DriftCheck(kit.stack, "Drift", fix=True)

    on_queues = {action for action in granted_actions(kit.template()) if action.startswith("sqs:")}

    assert on_queues == {"sqs:GetQueueAttributes", "sqs:ListQueueTags", "sqs:TagQueue"}


def test_the_network_check_asks_for_the_kinds_endpoint(kit):
    kit.add(Queue)
    isolated = ec2.SubnetSelection(subnet_type=ec2.SubnetType.PRIVATE_ISOLATED)
    ProviderSettings(vpc=kit.vpc, vpc_subnets=isolated).apply_to(kit.app)

    with pytest.raises(RuntimeError, match="add VPC endpoints for cloudformation, s3, sqs, states"):
        kit.template()


def test_cdk_nag_applies_the_kinds_rules_and_reasons(kit):
    acknowledge_inherent_findings(kit.app)
    kit.add(Queue)
    kit.add(Queue, "Named", queue_name="jobs")
    DriftCheck(kit.stack, "Drift")
    kit.template()

    violations = [
        one for pack in (AwsSolutionsChecks, SettleChecks) for one in pack().validate_scope(kit.app).violations
    ]

    found = [(one.rule_name, resource.construct_path) for one in violations for resource in one.violating_resources]
    assert found == [
        ("AwsSolutions-SF2", "App/SettleProvider/Waiter/Resource"),
        ("AwsSolutions-SQS9", "App/It/Resource"),
    ]
