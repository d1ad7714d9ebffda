"""The names, settings and IAM grants that the DriftCheck construct and its function share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..model.iam import IamAllowStatement, IamCondition, StackIamContext
from ..model.markers import STACK_ID_TAG

DRIFT_CHECK_LAMBDA_HANDLER = "cdk_settle_handlers.drift_check.entry.handle"
LAMBDA_TIMEOUT = 600

FIRST_HEARTBEAT_RESOURCE_TYPE = "Custom::SettleFirstHeartbeat"
FIRST_HEARTBEAT_TIMEOUT = 360

METRIC_NAMESPACE = "cdk-settle"
DRIFTED_RESOURCES_METRIC = "DriftedResources"
HEARTBEAT_METRIC = "DriftCheckHeartbeat"


def metric_dimensions(stack_name: str, function_name: str) -> dict[str, str]:
    """The metrics' dimensions include the function's name, so that no two DriftChecks share a metric."""
    return {"StackName": stack_name, "FunctionName": function_name}


@dataclass(frozen=True)
class DriftCheckSettings:
    """The settings are environment variables of the function, so that a manual invocation needs no payload."""

    stack_id: str
    fix: bool = False
    topic_arn: str = ""
    nested_stack_paths: Sequence[str] = ()
    """The nested stacks to check, each as its path of logical ids with a slash after each id."""

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> DriftCheckSettings:
        fix, nested = environment["FIX"] == "true", environment["NESTED_STACKS"].split()
        return cls(environment["STACK_ID"], fix, environment["TOPIC_ARN"], nested)

    @property
    def environment(self) -> dict[str, str]:
        return {
            "STACK_ID": self.stack_id,
            "FIX": str(self.fix).lower(),
            "TOPIC_ARN": self.topic_arn,
            "NESTED_STACKS": " ".join(self.nested_stack_paths),
        }


def stack_tag_iam_condition(stack_ids: Sequence[str]) -> IamCondition:
    return {"StringEquals": {f"aws:ResourceTag/{STACK_ID_TAG}": list(stack_ids)}}


def grants_to_read_stacks(stack_ids: Sequence[str]) -> list[IamAllowStatement]:
    actions = ("DescribeStacks", "DescribeStackResource", "ListStackResources")
    return [IamAllowStatement([f"cloudformation:{action}" for action in actions], stack_ids)]


def grants_to_read_root_stack(root_id: str) -> list[IamAllowStatement]:
    """A check of a nested stack must see whether the root stack is being deployed."""
    return [IamAllowStatement(["cloudformation:DescribeStacks"], [root_id])]


def grants_to_publish_metrics() -> list[IamAllowStatement]:
    return [
        IamAllowStatement(
            ["cloudwatch:PutMetricData"], condition={"StringEquals": {"cloudwatch:namespace": METRIC_NAMESPACE}}
        ),
        IamAllowStatement(["cloudwatch:GetMetricStatistics"]),
    ]


def grants_to_publish_to_topic(scope: StackIamContext, topic_arn: str) -> list[IamAllowStatement]:
    """The KMS grant covers any key, limited by condition to this topic, since an imported topic's key is unknown."""
    for_that_topic = {
        "StringLike": {"kms:ViaService": "sns.*.amazonaws.com"},
        "StringEquals": {"kms:EncryptionContext:aws:sns:topicArn": topic_arn},
    }
    return [
        IamAllowStatement(["sns:Publish"], [topic_arn]),
        IamAllowStatement(
            ["kms:Decrypt", "kms:GenerateDataKey"],
            [f"arn:{scope.partition}:kms:{scope.region}:*:key/*"],
            for_that_topic,
        ),
    ]
