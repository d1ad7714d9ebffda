"""Reads what is alive from the ECS, Batch and EMR APIs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from local_cloud import LocalCloud


@dataclass(frozen=True)
class Resource:
    kind: str
    id: str
    state: str
    settings: dict[str, str]


def live_resources(cloud: LocalCloud) -> list[Resource]:
    ecs, batch, emr = (cloud.client(service) for service in ("ecs", "batch", "emr"))
    environments = list(_every(batch, "describe_compute_environments", "computeEnvironments[?status != 'DELETED']"))
    # Each environment has an ECS cluster that is Batch's business. One that outlives its environment is shown.
    of_batch = {one.get("ecsClusterArn") for one in environments}
    emr_ids = _every(emr, "list_clusters", "Clusters[?!starts_with(Status.State, 'TERMINATED')].Id")
    return [
        *(_ecs_cluster(ecs, arn) for arn in _every(ecs, "list_clusters", "clusterArns") if arn not in of_batch),
        *map(_environment, environments),
        *(_emr_cluster(emr, cluster_id) for cluster_id in emr_ids),
    ]


def _every(client: Any, method: str, expression: str, **arguments: str) -> Iterator[Any]:
    yield from client.get_paginator(method).paginate(**arguments).search(expression)


def _ecs_cluster(ecs: Any, arn: str) -> Resource:
    (cluster,) = ecs.describe_clusters(clusters=[arn], include=["SETTINGS", "TAGS"])["clusters"]
    settings = {one["name"]: one["value"] for one in cluster.get("settings", [])}
    tags = {tag["key"]: tag["value"] for tag in cluster.get("tags", [])}
    shown = {"insights": settings.get("containerInsights", "-"), "team": tags.get("team", "-")}
    return Resource("ECS", cluster["clusterName"], cluster["status"], shown)


def _environment(environment: dict[str, Any]) -> Resource:
    capacity, tags = environment.get("computeResources", {}), environment.get("tags", {})
    shown = {"type": capacity.get("type", "-"), "vcpus": str(capacity.get("maxvCpus")), "team": tags.get("team", "-")}
    return Resource("Batch", environment["computeEnvironmentName"], environment["status"], shown)


def _emr_cluster(emr: Any, cluster_id: str) -> Resource:
    cluster = emr.describe_cluster(ClusterId=cluster_id)["Cluster"]
    running = "InstanceGroups[?InstanceGroupType == 'CORE'].RunningInstanceCount"
    core = sum(_every(emr, "list_instance_groups", running, ClusterId=cluster_id))
    tags = {tag["Key"]: tag["Value"] for tag in cluster.get("Tags", [])}
    shown = {"release": cluster["ReleaseLabel"], "core": str(core), "team": tags.get("team", "-")}
    return Resource("EMR", cluster_id, cluster["Status"]["State"], shown)
