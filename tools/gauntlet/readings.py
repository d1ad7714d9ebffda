"""Reads clusters, environments and stacks from the services' APIs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gauntlet.blueprints import ESTATE
from local_cloud import LocalCloud

MARKERS = frozenset(("settle:stack", "settle:logical-id", "settle:request", "settle:fingerprint"))
READY = {"ecs": "ACTIVE", "batch": "VALID", "emr": "WAITING"}
_PATH_HASH = 8

Document = dict[str, Any]


@dataclass(frozen=True)
class Resource:
    service: str
    id: str
    state: str
    tags: dict[str, str]
    settings: Document
    """All else that its service describes, apart from the story of its status."""

    @property
    def address(self) -> str | None:
        """The logical id in its marker, without CDK's hash."""
        return self.tags.get("settle:logical-id", "")[:-_PATH_HASH] or None

    @property
    def description(self) -> Document:
        return {"status": self.state, "tags": self.tags, **self.settings}


def every(cloud: LocalCloud, service: str, method: str, expression: str, **arguments: Any) -> list[Any]:
    """What a JMESPath expression finds on all pages."""
    client = cloud.client(service)
    return [one for one in client.get_paginator(method).paginate(**arguments).search(expression) if one is not None]


def live(cloud: LocalCloud) -> dict[str, Resource]:
    """By id. The ECS cluster that Batch keeps for an environment counts only if it outlives that environment."""
    environments = every(cloud, "batch", "describe_compute_environments", "computeEnvironments[?status != 'DELETED']")
    of_batch = {one.get("ecsClusterArn") for one in environments}
    clusters = [arn for arn in every(cloud, "ecs", "list_clusters", "clusterArns") if arn not in of_batch]
    running = every(cloud, "emr", "list_clusters", "Clusters[?!starts_with(Status.State, 'TERMINATED')].Id")
    found = [*ecs_clusters(cloud, clusters), *map(_environment, environments), *(_emr(cloud, id) for id in running)]
    return {one.id: one for one in found}


def snapshot(cloud: LocalCloud) -> dict[str, Document]:
    """`live`, in a form whose differences can be shown by path."""
    return {one.id: one.description for one in live(cloud).values()}


def claimants(cloud: LocalCloud) -> dict[str, list[str]]:
    """The ids of what is alive, by the address in its markers."""
    found: dict[str, list[str]] = {}
    for one in live(cloud).values():
        if one.address:
            found.setdefault(one.address, []).append(one.id)
    return found


def at(cloud: LocalCloud, address: str) -> Resource:
    (one,) = (one for one in live(cloud).values() if one.address == address)
    return one


def changed(before: Mapping[str, object], after: Mapping[str, object]) -> set[str]:
    return {key for key in {*before, *after} if before.get(key) != after.get(key)}


def core_nodes(spark: Resource) -> int:
    return int(spark.settings["Groups"]["CORE"]["RunningInstanceCount"])


def max_vcpus(environment: Resource) -> int:
    return int(environment.settings["computeResources"]["maxvCpus"])


def physical_ids(cloud: LocalCloud, stack: str = ESTATE) -> dict[str, str]:
    """By logical id."""
    pairs = "StackResourceSummaries[].[LogicalResourceId, PhysicalResourceId]"
    return dict(every(cloud, "cloudformation", "list_stack_resources", pairs, StackName=stack))


def physical_id(ids: Mapping[str, str], address: str) -> str:
    (found,) = (id for logical_id, id in ids.items() if logical_id[:-_PATH_HASH] == address)
    return found


def describe_stack(cloud: LocalCloud, stack: str = ESTATE) -> Document:
    """Empty if there is none."""
    found = every(cloud, "cloudformation", "describe_stacks", f"Stacks[?StackName == '{stack}']")
    return found[0] if found else {}


def deaths(cloud: LocalCloud) -> int:
    """How many invocations have been killed, by the histories of the waiters."""
    killed = "events[?taskFailedEventDetails.error == 'Runtime.ExitError']"
    return sum(
        len(every(cloud, "stepfunctions", "get_execution_history", killed, executionArn=one["executionArn"]))
        for machine in every(cloud, "stepfunctions", "list_state_machines", "stateMachines[].stateMachineArn")
        for one in every(cloud, "stepfunctions", "list_executions", "executions", stateMachineArn=machine)
    )


def ecs_clusters(cloud: LocalCloud, arns: list[str]) -> Iterator[Resource]:
    include = ["TAGS", "SETTINGS", "CONFIGURATIONS"]
    for one in cloud.client("ecs").describe_clusters(clusters=arns, include=include)["clusters"] if arns else ():
        tags = {tag["key"]: tag["value"] for tag in one.pop("tags", [])}
        yield Resource("ecs", one.pop("clusterArn"), one.pop("status"), tags, one)


def _environment(one: Document) -> Resource:
    one.pop("statusReason", None)
    return Resource("batch", one.pop("computeEnvironmentArn"), one.pop("status"), one.pop("tags", {}), one)


def _emr(cloud: LocalCloud, id: str) -> Resource:
    one = cloud.client("emr").describe_cluster(ClusterId=id)["Cluster"]
    groups = every(cloud, "emr", "list_instance_groups", "InstanceGroups", ClusterId=id)
    one["Groups"] = {group["InstanceGroupType"]: group | {"Status": group["Status"]["State"]} for group in groups}
    tags = {tag["Key"]: tag["Value"] for tag in one.pop("Tags", [])}
    return Resource("emr", one.pop("Id"), one.pop("Status")["State"], tags, one)
