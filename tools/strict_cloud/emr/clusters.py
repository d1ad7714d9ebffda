"""Reading, changing, tagging and terminating EMR clusters."""

from typing import Any

from botocore.utils import parse_to_aware_datetime

from strict_cloud.emr import lifecycle, releases
from strict_cloud.emr.state import (
    BAD_REQUEST,
    CLUSTER,
    UP,
    changeable,
    invalid,
    job_flow,
    listing,
    operation,
    read_cluster,
    shown,
)
from strict_cloud.records import Doc, Record, pick
from strict_cloud.tags import Tags, with_tags, without_tags
from strict_cloud.world import World


@operation
def describe_cluster(world: World, request: Doc) -> Doc:
    doc = read_cluster(world, request["ClusterId"])
    return {"Cluster": {**shown(doc), "Tags": [{"Key": key, "Value": value} for key, value in doc["_tags"].items()]}}


@operation
def list_clusters(world: World, request: Doc) -> Doc:
    states = request.get("ClusterStates")
    after, before = _epoch(request.get("CreatedAfter", 0)), _epoch(request.get("CreatedBefore", world.now + 1))
    docs = [
        doc
        for doc in world.read_all(CLUSTER)
        if (world.privileged or world.now >= doc["_listed_from"])
        and (not states or doc["status"] in states)
        and after <= doc["_timeline"]["CreationDateTime"].timestamp() <= before
    ]
    # Ids are random, so this order says nothing of age.
    docs.sort(key=lambda doc: doc["Id"])
    summaries = [pick(shown(doc), "Id", "Name", "Status", "NormalizedInstanceHours", "ClusterArn") for doc in docs]
    return listing("Clusters", summaries, request)


@operation
def list_bootstrap_actions(world: World, request: Doc) -> Doc:
    return listing("BootstrapActions", read_cluster(world, request["ClusterId"])["_bootstrap_actions"], request)


@operation
def modify_cluster(world: World, request: Doc) -> Doc:
    cluster = changeable(world, request["ClusterId"], BAD_REQUEST)
    check_step_concurrency(cluster["ReleaseLabel"], request.get("StepConcurrencyLevel", 1))
    _change(world, cluster, pick(request, "StepConcurrencyLevel", "ExtendedSupport"))
    return pick(cluster.doc, "StepConcurrencyLevel", "ExtendedSupport")


@operation
def set_termination_protection(world: World, request: Doc) -> Doc:
    return _set(world, request, pick(request, "TerminationProtected"))


@operation
def set_keep_job_flow_alive_when_no_steps(world: World, request: Doc) -> Doc:
    return _set(world, request, {"AutoTerminate": not request["KeepJobFlowAliveWhenNoSteps"]})


@operation
def set_unhealthy_node_replacement(world: World, request: Doc) -> Doc:
    return _set(world, request, pick(request, "UnhealthyNodeReplacement"))


@operation
def set_visible_to_all_users(world: World, request: Doc) -> Doc:
    # EMR no longer supports hiding a cluster, but still accepts the call.
    return _set(world, request, {})


@operation
def terminate_job_flows(world: World, request: Doc) -> Doc:
    clusters = [job_flow(world, cluster_id) for cluster_id in request["JobFlowIds"]]
    if any(cluster["TerminationProtected"] and not cluster["status"].startswith("TERMINAT") for cluster in clusters):
        raise invalid("Could not shut down one or more job flows since they are termination protected.")
    for cluster in clusters:
        lifecycle.terminate(world, cluster, "USER_REQUEST", "Terminated by user request")
    return {}


@operation
def add_tags(world: World, request: Doc) -> Doc:
    cluster = changeable(world, request["ResourceId"], BAD_REQUEST)
    _change(world, cluster, {"_tags": with_tags(cluster["_tags"], tag_map(request["Tags"]), BAD_REQUEST)})
    return {}


@operation
def remove_tags(world: World, request: Doc) -> Doc:
    cluster = changeable(world, request["ResourceId"], BAD_REQUEST)
    _change(world, cluster, {"_tags": without_tags(cluster["_tags"], request["TagKeys"], BAD_REQUEST)})
    return {}


def tag_map(tags: list[Doc]) -> Tags:
    return {tag.get("Key", ""): tag.get("Value", "") for tag in tags}


def check_step_concurrency(label: str, level: int) -> None:
    if not 1 <= level <= 256:
        raise invalid("The step concurrency level must be between 1 and 256.")
    if level > 1:
        releases.require(label, "Step concurrency")


def _set(world: World, request: Doc, change: Doc) -> Doc:
    for cluster in [changeable(world, cluster_id) for cluster_id in request["JobFlowIds"]]:
        _change(world, cluster, change)
    return {}


def _change(world: World, cluster: Record, change: Doc) -> None:
    world.write(cluster).update(change)
    if cluster["status"] in UP:
        # More room lets steps start, and an idle cluster that is no longer kept alive ends.
        lifecycle.run_steps(world, cluster)


def _epoch(moment: Any) -> float:
    return moment if isinstance(moment, int | float) else parse_to_aware_datetime(moment).timestamp()
