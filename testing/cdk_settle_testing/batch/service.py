"""Defines the emulated AWS Batch service. Importing a module registers its `@operation` functions."""

from collections.abc import Iterator

from cdk_settle_testing.api.throttle import RateLimits, TokenBucketRate
from cdk_settle_testing.batch import environments, job_definitions, jobs, queues, tagging  # noqa: F401
from cdk_settle_testing.batch.assumptions import UNTESTED_BATCH_ASSUMPTIONS
from cdk_settle_testing.batch.authorization import BATCH_IAM_AUTHORIZATION_RULES
from cdk_settle_testing.batch.resource_types import BATCH_CLOUDFORMATION_TYPES
from cdk_settle_testing.batch.state import ENVIRONMENT_TABLE, batch_assumptions, operation
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.inventory import LiveResource, ServiceReader
from cdk_settle_testing.service import EmulatedService, TaggableResourceType

# Batch publishes no rate limits, so this rate is an estimate.
_API_RATE_LIMITS = RateLimits(
    each_other_operation=TokenBucketRate(50, 10.0), error=("TooManyRequestsException", "Too Many Requests", 429)
)


def _list_existing_compute_environments(batch: ServiceReader) -> Iterator[LiveResource]:
    for found in batch.paginate("DescribeComputeEnvironments", "computeEnvironments"):
        if found["status"] != "DELETED":
            name, arn = found["computeEnvironmentName"], found["computeEnvironmentArn"]
            clusters = (found["ecsClusterArn"],) if "ecsClusterArn" in found else ()
            yield LiveResource("batch", name, arn, name, found["status"], found["tags"], child_arns=clusters)


def _reword_error_message(account: Account, message: str) -> str:
    if not batch_assumptions(account).batch_busy_wording:
        message = message.replace("is being modified", "is in a transitional state")
    if not batch_assumptions(account).batch_attached_wording:
        message = message.replace("found existing JobQueue relationship", "a job queue refers to it")
    return message


EMULATED_BATCH_SERVICE = EmulatedService(
    name="batch",
    operations=operation,
    authorization=BATCH_IAM_AUTHORIZATION_RULES,
    main_table=ENVIRONMENT_TABLE,
    list_live=_list_existing_compute_environments,
    rate_limits=_API_RATE_LIMITS,
    tagged_types=[
        TaggableResourceType(
            name="batch:compute-environment", table=ENVIRONMENT_TABLE, arn_key="computeEnvironmentArn", tags_key="tags"
        )
    ],
    resource_types=BATCH_CLOUDFORMATION_TYPES,
    assumptions_without_a_switch=UNTESTED_BATCH_ASSUMPTIONS,
    reword_error=_reword_error_message,
)
