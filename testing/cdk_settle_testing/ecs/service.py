"""The descriptor of Amazon ECS. Importing the modules with `@operation` functions fills the table of operations."""

from collections.abc import Iterator

from cdk_settle_testing.api.throttle import RateLimits, TokenBucketRate
from cdk_settle_testing.core.tags import tags_as_dict
from cdk_settle_testing.ecs import clusters, instances, providers, services, tagging, task_definitions, tasks  # noqa: F401
from cdk_settle_testing.ecs.assumptions import WITHOUT_A_SWITCH
from cdk_settle_testing.ecs.authorization import AUTHORIZATION
from cdk_settle_testing.ecs.resource_types import RESOURCE_TYPES
from cdk_settle_testing.ecs.state import CLUSTER, operation
from cdk_settle_testing.inventory import LiveResource, ServiceReader
from cdk_settle_testing.service import EmulatedService, TaggableResourceType

# The rates are from "Request throttling for the Amazon ECS API". The operations of a category share one bucket.
_RATE_LIMITS = RateLimits(
    by_operation={
        "CreateCluster DeleteCluster PutClusterCapacityProviders UpdateCluster UpdateClusterSettings": TokenBucketRate(
            20, 1.0
        ),
        "DescribeClusters ListClusters": TokenBucketRate(50, 20.0),
        "TagResource UntagResource": TokenBucketRate(20, 10.0),
        "CreateService DeleteService UpdateService": TokenBucketRate(50, 5.0),
    },
    each_other_operation=TokenBucketRate(50, 20.0),
)


def _list_live(ecs: ServiceReader) -> Iterator[LiveResource]:
    for arn in ecs.paginate("ListClusters", "clusterArns"):
        (found,) = ecs.call_operation("DescribeClusters", clusters=[arn], include=["TAGS"])["clusters"]
        yield LiveResource(
            "ecs", found["clusterName"], arn, found["clusterName"], found["status"], tags_as_dict(found["tags"])
        )


SERVICE = EmulatedService(
    name="ecs",
    operations=operation,
    authorization=AUTHORIZATION,
    main_table=CLUSTER,
    list_live=_list_live,
    rate_limits=_RATE_LIMITS,
    tagged_types=[TaggableResourceType(name="ecs:cluster", table=CLUSTER, arn_key="clusterArn", tags_key="_tags")],
    resource_types=RESOURCE_TYPES,
    assumptions_without_a_switch=WITHOUT_A_SWITCH,
)
