"""The descriptor of Amazon EMR. Importing the modules with `@operation` functions fills the table of operations."""

import re
from collections.abc import Iterator

from cdk_settle_testing.api.throttle import RateLimits, TokenBucketRate
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.cloud_access import CloudAccess
from cdk_settle_testing.core.tags import tags_as_dict
from cdk_settle_testing.emr import (  # noqa: F401
    auto_scaling,
    clusters,
    fleets,
    groups,
    instances,
    launch,
    policies,
    security_configurations,
    steps,
)
from cdk_settle_testing.emr.assumptions import WITHOUT_A_SWITCH
from cdk_settle_testing.emr.authorization import AUTHORIZATION
from cdk_settle_testing.emr.ec2_instances import ec2_instances
from cdk_settle_testing.emr.network import clusters_using_group
from cdk_settle_testing.emr.resource_types import RESOURCE_TYPES
from cdk_settle_testing.emr.state import CLUSTER, assumptions, operation
from cdk_settle_testing.inventory import LiveResource, ServiceReader
from cdk_settle_testing.service import EmulatedService, PlaceholderResourceType, TaggableResourceType

# The rates are from EMR's page on service quotas.
_RATE_LIMITS = RateLimits(
    by_operation={
        "DescribeCluster": TokenBucketRate(10, 1.0),
        "ListInstanceGroups": TokenBucketRate(5, 1.0),
        "ListClusters": TokenBucketRate(10, 0.5),
        "ListInstanceFleets": TokenBucketRate(5, 0.5),
        "AddTags": TokenBucketRate(5, 0.5),
        "RemoveTags": TokenBucketRate(5, 0.5),
        "AddInstanceGroups": TokenBucketRate(5, 0.2),
        "ModifyInstanceGroups": TokenBucketRate(5, 0.2),
        "SetTerminationProtection": TokenBucketRate(5, 0.2),
        "SetVisibleToAllUsers": TokenBucketRate(5, 0.2),
    },
    each_other_operation=TokenBucketRate(10, 0.5),
    all_operations=TokenBucketRate(25, 5.0),
)


def _list_live(emr: ServiceReader) -> Iterator[LiveResource]:
    for summary in emr.paginate("ListClusters", "Clusters", "Marker"):
        status = summary["Status"]["State"]
        if not status.startswith("TERMINATED"):
            found = emr.call_operation("DescribeCluster", ClusterId=summary["Id"])["Cluster"]
            yield LiveResource(
                "emr", found["Id"], found["ClusterArn"], found["Name"], status, tags_as_dict(found["Tags"])
            )


def _reword_error(account: Account, message: str) -> str:
    if assumptions(account).emr_unknown_id_wording:
        return message
    return re.sub("Cluster id (.*) is not valid", r"No cluster has the id \1", message)


def _create_security_configuration(cloud: CloudAccess, name: str) -> None:
    cloud.client("emr").create_security_configuration(Name=name, SecurityConfiguration="{}")


SERVICE = EmulatedService(
    name="emr",
    operations=operation,
    authorization=AUTHORIZATION,
    main_table=CLUSTER,
    list_live=_list_live,
    rate_limits=_RATE_LIMITS,
    tagged_types=[
        TaggableResourceType(name="elasticmapreduce:cluster", table=CLUSTER, arn_key="ClusterArn", tags_key="_tags")
    ],
    resource_types=RESOURCE_TYPES,
    assumptions_without_a_switch=WITHOUT_A_SWITCH,
    reword_error=_reword_error,
    placeholder_types=[
        PlaceholderResourceType(
            name="AWS::EMR::SecurityConfiguration",
            property_suffixes=("SecurityConfiguration",),
            create=_create_security_configuration,
        )
    ],
    ec2_instances=ec2_instances,
    security_group_users=clusters_using_group,
)
