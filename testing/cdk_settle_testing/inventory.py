"""What is alive in the cloud, as its APIs tell it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cdk_settle_testing.api.gateway import ADMIN, Call, Gateway
from cdk_settle_testing.core.records import Doc


@dataclass(frozen=True)
class LiveResource:
    service: str  # "ecs", "batch" or "emr"
    id: str  # The j-... id of an EMR cluster; otherwise the name.
    arn: str
    name: str
    status: str
    tags: dict[str, str]
    made_by_batch: bool = False


def live_resources(gateway: Gateway) -> list[LiveResource]:
    """Every cluster and compute environment but the tombstones. These reads stay out of the call log."""

    def ask(service: str, operation: str, **params: Any) -> Doc:
        return gateway.serve(Call(ADMIN, service, operation, params, gateway.account.clock.now()))

    def every(service: str, operation: str, field: str, token: str = "nextToken") -> Iterator[Any]:
        response = ask(service, operation)
        yield from response[field]
        while token in response:
            response = ask(service, operation, **{token: response[token]})
            yield from response[field]

    live = []
    of_batch = set()
    for found in every("batch", "DescribeComputeEnvironments", "computeEnvironments"):
        if found["status"] != "DELETED":
            name, arn = found["computeEnvironmentName"], found["computeEnvironmentArn"]
            live.append(LiveResource("batch", name, arn, name, found["status"], found["tags"]))
            of_batch.add(found.get("ecsClusterArn"))
    for arn in every("ecs", "ListClusters", "clusterArns"):
        (found,) = ask("ecs", "DescribeClusters", clusters=[arn], include=["TAGS"])["clusters"]
        name, tags = found["clusterName"], {tag["key"]: tag["value"] for tag in found["tags"]}
        live.append(LiveResource("ecs", name, arn, name, found["status"], tags, made_by_batch=arn in of_batch))
    for summary in every("emr", "ListClusters", "Clusters", "Marker"):
        status = summary["Status"]["State"]
        if not status.startswith("TERMINATED"):
            found = ask("emr", "DescribeCluster", ClusterId=summary["Id"])["Cluster"]
            tags = {tag["Key"]: tag["Value"] for tag in found["Tags"]}
            live.append(LiveResource("emr", found["Id"], found["ClusterArn"], found["Name"], status, tags))
    return live
