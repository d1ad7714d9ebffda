"""The tags that CloudFormation puts on its resources. No public API accepts their prefix."""

from cdk_settle_testing.batch.state import ENVIRONMENT
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.tags import Tags
from cdk_settle_testing.ecs.state import CLUSTER

PREFIX = "aws:cloudformation:"


def tag_as_cloudformation(account: Account, arn: str, tags: Tags) -> None:
    """Tag an ECS cluster or a Batch compute environment. The keys are given without the prefix."""
    kind, field = (CLUSTER, "_tags") if ":ecs:" in arn else (ENVIRONMENT, "tags")
    with account.turn():
        doc = account.write(account.find(arn, kind))
        doc[field] = {**doc[field], **{PREFIX + key: value for key, value in tags.items()}}
