"""The descriptor of AWS Batch. Importing the modules with `@operation` functions fills the table of operations."""

from collections.abc import Iterator

from cdk_settle_testing.api.throttle import RateLimits, TokenBucketRate
from cdk_settle_testing.batch import environments, job_definitions, jobs, queues, tagging  # noqa: F401
from cdk_settle_testing.batch.assumptions import WITHOUT_A_SWITCH
from cdk_settle_testing.batch.authorization import AUTHORIZATION
from cdk_settle_testing.batch.resource_types import RESOURCE_TYPES
from cdk_settle_testing.batch.state import ENVIRONMENT, assumptions, operation
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.inventory import LiveResource, ServiceReader
from cdk_settle_testing.service import EmulatedService, TaggableResourceType

# Batch publishes no rate limits, so this rate is an estimate.
_RATE_LIMITS = RateLimits(
    each_other_operation=TokenBucketRate(50, 10.0), error=("TooManyRequestsException", "Too Many Requests", 429)
)


def _list_live(batch: ServiceReader) -> Iterator[LiveResource]:
    for found in batch.paginate("DescribeComputeEnvironments", "computeEnvironments"):
        if found["status"] != "DELETED":
            name, arn = found["computeEnvironmentName"], found["computeEnvironmentArn"]
            clusters = (found["ecsClusterArn"],) if "ecsClusterArn" in found else ()
            yield LiveResource("batch", name, arn, name, found["status"], found["tags"], child_arns=clusters)


def _reword_error(account: Account, message: str) -> str:
    if not assumptions(account).batch_busy_wording:
        message = message.replace("is being modified", "is in a transitional state")
    if not assumptions(account).batch_attached_wording:
        message = message.replace("found existing JobQueue relationship", "a job queue refers to it")
    return message


SERVICE = EmulatedService(
    name="batch",
    operations=operation,
    authorization=AUTHORIZATION,
    main_table=ENVIRONMENT,
    list_live=_list_live,
    rate_limits=_RATE_LIMITS,
    tagged_types=[
        TaggableResourceType(
            name="batch:compute-environment", table=ENVIRONMENT, arn_key="computeEnvironmentArn", tags_key="tags"
        )
    ],
    resource_types=RESOURCE_TYPES,
    assumptions_without_a_switch=WITHOUT_A_SWITCH,
    reword_error=_reword_error,
)
