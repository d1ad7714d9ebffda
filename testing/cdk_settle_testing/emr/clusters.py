"""The EMR operations that describe, modify, tag and terminate clusters."""

from typing import Any

from botocore.utils import parse_to_aware_datetime

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, Record, pick
from cdk_settle_testing.core.tags import tag_map, with_tags, without_tags
from cdk_settle_testing.emr import lifecycle, releases
from cdk_settle_testing.emr.state import (
    BAD_REQUEST,
    CLUSTER,
    ENDING,
    STEP,
    UP,
    changeable,
    invalid,
    job_flow,
    listing,
    operation,
    parts,
    read_cluster,
    shown,
)


@operation
def describe_cluster(account: Account, request: Doc) -> Doc:
    doc = read_cluster(account, request["ClusterId"])
    return {"Cluster": {**shown(doc), "Tags": [{"Key": key, "Value": value} for key, value in doc["_tags"].items()]}}


@operation
def list_clusters(account: Account, request: Doc) -> Doc:
    states = request.get("ClusterStates")
    after, before = _epoch(request.get("CreatedAfter", 0)), _epoch(request.get("CreatedBefore", account.now + 1))
    docs = [
        doc
        for doc in account.read_all(CLUSTER)
        if (account.privileged or account.now >= doc["_listed_from"])
        and (not states or doc["status"] in states)
        and after <= doc["_timeline"]["CreationDateTime"].timestamp() <= before
    ]
    # Cluster ids are random, so callers cannot rely on this order to find the newest cluster.
    docs.sort(key=lambda doc: doc["Id"])
    summaries = [pick(shown(doc), "Id", "Name", "Status", "NormalizedInstanceHours", "ClusterArn") for doc in docs]
    return listing("Clusters", summaries, request)


@operation
def list_bootstrap_actions(account: Account, request: Doc) -> Doc:
    return listing("BootstrapActions", read_cluster(account, request["ClusterId"])["_bootstrap_actions"], request)


@operation
def modify_cluster(account: Account, request: Doc) -> Doc:
    cluster = changeable(account, request["ClusterId"], BAD_REQUEST)
    check_step_concurrency(cluster["ReleaseLabel"], request.get("StepConcurrencyLevel", 1))
    _change(account, cluster, pick(request, "StepConcurrencyLevel", "ExtendedSupport"))
    return pick(cluster.doc, "StepConcurrencyLevel", "ExtendedSupport")


@operation
def set_termination_protection(account: Account, request: Doc) -> Doc:
    for cluster in (changeable(account, cluster_id) for cluster_id in request["JobFlowIds"]):
        if account.caller and cluster["TerminationProtected"] and not request["TerminationProtected"]:
            cluster.doc["_protection_lifted_in"] = account.deploy_number
    return _set(account, request, pick(request, "TerminationProtected"))


@operation
def set_keep_job_flow_alive_when_no_steps(account: Account, request: Doc) -> Doc:
    """Set keep-alive. Without it, even a cluster with termination protection ends once its steps have completed."""
    for cluster in (changeable(account, cluster_id) for cluster_id in request["JobFlowIds"]):
        if not (request["KeepJobFlowAliveWhenNoSteps"] or cluster["AutoTerminate"]):
            _note_if_protected(account, cluster, "its keep-alive was turned off")
    return _set(account, request, {"AutoTerminate": not request["KeepJobFlowAliveWhenNoSteps"]})


@operation
def set_unhealthy_node_replacement(account: Account, request: Doc) -> Doc:
    return _set(account, request, pick(request, "UnhealthyNodeReplacement"))


@operation
def set_visible_to_all_users(account: Account, request: Doc) -> Doc:
    # EMR no longer supports hiding a cluster, but still accepts the call.
    return _set(account, request, {})


@operation
def terminate_job_flows(account: Account, request: Doc) -> Doc:
    clusters = [job_flow(account, cluster_id) for cluster_id in request["JobFlowIds"]]
    if any(cluster["TerminationProtected"] and not cluster["status"].startswith("TERMINAT") for cluster in clusters):
        raise invalid("Could not shut down one or more job flows since they are termination protected.")
    for cluster in (one for one in clusters if one["status"] not in ENDING):
        _note_if_protected(account, cluster, "it was terminated")
        for step in (one for one in parts(account, STEP, cluster) if one["status"] in ("PENDING", "RUNNING")):
            cause = f"its cluster {cluster.key} was terminated"
            account.lose("step", f"{step['Name']} ({step.key})", cause, is_own=step["_caller"] is not None)
        lifecycle.terminate(account, cluster, "USER_REQUEST", "Terminated by user request")
    return {}


@operation
def add_tags(account: Account, request: Doc) -> Doc:
    cluster = changeable(account, request["ResourceId"], BAD_REQUEST)
    _change(account, cluster, {"_tags": with_tags(cluster["_tags"], tag_map(request["Tags"]), BAD_REQUEST)})
    return {}


@operation
def remove_tags(account: Account, request: Doc) -> Doc:
    cluster = changeable(account, request["ResourceId"], BAD_REQUEST)
    _change(account, cluster, {"_tags": without_tags(cluster["_tags"], request["TagKeys"], BAD_REQUEST)})
    return {}


def check_step_concurrency(label: str, level: int) -> None:
    if not 1 <= level <= 256:
        raise invalid("The step concurrency level must be between 1 and 256.")
    if level > 1:
        releases.require(label, "Step concurrency")


def _note_if_protected(account: Account, cluster: Record, cause: str) -> None:
    if cluster["TerminationProtected"] or cluster.doc.get("_protection_lifted_in") == account.deploy_number:
        is_own = cluster["_made_in"] == account.deploy_number
        account.lose("protected cluster", f"{cluster['Name']} ({cluster.key})", cause, is_own=is_own)


def _set(account: Account, request: Doc, change: Doc) -> Doc:
    for cluster in [changeable(account, cluster_id) for cluster_id in request["JobFlowIds"]]:
        _change(account, cluster, change)
    return {}


def _change(account: Account, cluster: Record, change: Doc) -> None:
    account.write(cluster).update(change)
    if cluster["status"] in UP:
        # A higher concurrency level lets more steps start, and an idle cluster without keep-alive terminates.
        lifecycle.run_steps(account, cluster)


def _epoch(moment: Any) -> float:
    return moment if isinstance(moment, int | float) else parse_to_aware_datetime(moment).timestamp()
