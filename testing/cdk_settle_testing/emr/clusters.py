"""The EMR operations that describe, modify, tag and terminate clusters."""

from typing import Any

from botocore.utils import parse_to_aware_datetime

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, pick_keys
from cdk_settle_testing.core.tags import tags_as_dict, with_tags_added, with_tags_removed
from cdk_settle_testing.emr import lifecycle, releases
from cdk_settle_testing.emr.state import (
    CLUSTER_READY_STATES,
    CLUSTER_TABLE,
    INVALID_REQUEST_EXCEPTION,
    STEP_TABLE,
    TERMINATING_OR_TERMINATED_STATES,
    cluster_groups_fleets_or_steps,
    operation,
    paginated_list_response,
    read_cluster,
    require_cluster,
    require_modifiable_cluster,
    resource_as_api_response,
    validation_error,
)


@operation
def describe_cluster(account: Account, request: JsonDict) -> JsonDict:
    doc = read_cluster(account, request["ClusterId"])
    return {
        "Cluster": {
            **resource_as_api_response(doc),
            "Tags": [{"Key": key, "Value": value} for key, value in doc["_tags"].items()],
        }
    }


@operation
def list_clusters(account: Account, request: JsonDict) -> JsonDict:
    states = request.get("ClusterStates")
    after, before = (
        _to_epoch_seconds(request.get("CreatedAfter", 0)),
        _to_epoch_seconds(request.get("CreatedBefore", account.now + 1)),
    )
    docs = [
        doc
        for doc in account.read_eventually_consistent_records(CLUSTER_TABLE)
        if (account.is_admin or account.now >= doc["_listed_from"])
        and (not states or doc["status"] in states)
        and after <= doc["_timeline"]["CreationDateTime"].timestamp() <= before
    ]
    # Sort the clusters by their random ids, so that callers cannot rely on the order to find the newest.
    docs.sort(key=lambda doc: doc["Id"])
    summaries = [
        pick_keys(resource_as_api_response(doc), "Id", "Name", "Status", "NormalizedInstanceHours", "ClusterArn")
        for doc in docs
    ]
    return paginated_list_response("Clusters", summaries, request)


@operation
def list_bootstrap_actions(account: Account, request: JsonDict) -> JsonDict:
    return paginated_list_response(
        "BootstrapActions", read_cluster(account, request["ClusterId"])["_bootstrap_actions"], request
    )


@operation
def modify_cluster(account: Account, request: JsonDict) -> JsonDict:
    cluster = require_modifiable_cluster(account, request["ClusterId"], INVALID_REQUEST_EXCEPTION)
    validate_step_concurrency_level(cluster["ReleaseLabel"], request.get("StepConcurrencyLevel", 1))
    _update_cluster(account, cluster, pick_keys(request, "StepConcurrencyLevel", "ExtendedSupport"))
    return pick_keys(cluster.doc, "StepConcurrencyLevel", "ExtendedSupport")


@operation
def set_termination_protection(account: Account, request: JsonDict) -> JsonDict:
    for cluster in (require_modifiable_cluster(account, cluster_id) for cluster_id in request["JobFlowIds"]):
        if account.caller and cluster["TerminationProtected"] and not request["TerminationProtected"]:
            cluster.doc["_protection_lifted_in"] = account.deploy_number
    return _update_clusters(account, request, pick_keys(request, "TerminationProtected"))


@operation
def set_keep_job_flow_alive_when_no_steps(account: Account, request: JsonDict) -> JsonDict:
    """Set whether an EMR cluster outlives its steps. If not, it ends even with termination protection."""
    for cluster in (require_modifiable_cluster(account, cluster_id) for cluster_id in request["JobFlowIds"]):
        if not (request["KeepJobFlowAliveWhenNoSteps"] or cluster["AutoTerminate"]):
            _record_termination_of_protected_cluster(account, cluster, "its keep-alive was turned off")
    return _update_clusters(account, request, {"AutoTerminate": not request["KeepJobFlowAliveWhenNoSteps"]})


@operation
def set_unhealthy_node_replacement(account: Account, request: JsonDict) -> JsonDict:
    return _update_clusters(account, request, pick_keys(request, "UnhealthyNodeReplacement"))


@operation
def set_visible_to_all_users(account: Account, request: JsonDict) -> JsonDict:
    # EMR no longer supports hiding a cluster, but still accepts the call.
    return _update_clusters(account, request, {})


@operation
def terminate_job_flows(account: Account, request: JsonDict) -> JsonDict:
    clusters = [require_cluster(account, cluster_id) for cluster_id in request["JobFlowIds"]]
    if any(cluster["TerminationProtected"] and not cluster["status"].startswith("TERMINAT") for cluster in clusters):
        raise validation_error("Could not shut down one or more job flows since they are termination protected.")
    for cluster in (one for one in clusters if one["status"] not in TERMINATING_OR_TERMINATED_STATES):
        _record_termination_of_protected_cluster(account, cluster, "it was terminated")
        for step in (
            one
            for one in cluster_groups_fleets_or_steps(account, STEP_TABLE, cluster)
            if one["status"] in ("PENDING", "RUNNING")
        ):
            cause = f"its cluster {cluster.key} was terminated"
            account.record_lost_running_work(
                "step", f"{step['Name']} ({step.key})", cause, is_stack_owned=step["_caller"] is not None
            )
        lifecycle.terminate_cluster(account, cluster, "USER_REQUEST", "Terminated by user request")
    return {}


@operation
def add_tags(account: Account, request: JsonDict) -> JsonDict:
    cluster = require_modifiable_cluster(account, request["ResourceId"], INVALID_REQUEST_EXCEPTION)
    _update_cluster(
        account,
        cluster,
        {"_tags": with_tags_added(cluster["_tags"], tags_as_dict(request["Tags"]), INVALID_REQUEST_EXCEPTION)},
    )
    return {}


@operation
def remove_tags(account: Account, request: JsonDict) -> JsonDict:
    cluster = require_modifiable_cluster(account, request["ResourceId"], INVALID_REQUEST_EXCEPTION)
    _update_cluster(
        account, cluster, {"_tags": with_tags_removed(cluster["_tags"], request["TagKeys"], INVALID_REQUEST_EXCEPTION)}
    )
    return {}


def validate_step_concurrency_level(label: str, level: int) -> None:
    if not 1 <= level <= 256:
        raise validation_error("The step concurrency level must be between 1 and 256.")
    if level > 1:
        releases.require_feature_in_release(label, "Step concurrency")


def _record_termination_of_protected_cluster(account: Account, cluster: ResourceRecord, cause: str) -> None:
    if cluster["TerminationProtected"] or cluster.doc.get("_protection_lifted_in") == account.deploy_number:
        is_stack_owned = cluster["_made_in"] == account.deploy_number
        account.record_lost_running_work(
            "protected cluster", f"{cluster['Name']} ({cluster.key})", cause, is_stack_owned=is_stack_owned
        )


def _update_clusters(account: Account, request: JsonDict, change: JsonDict) -> JsonDict:
    for cluster in [require_modifiable_cluster(account, cluster_id) for cluster_id in request["JobFlowIds"]]:
        _update_cluster(account, cluster, change)
    return {}


def _update_cluster(account: Account, cluster: ResourceRecord, change: JsonDict) -> None:
    account.edit_record(cluster).update(change)
    if cluster["status"] in CLUSTER_READY_STATES:
        # A higher concurrency level lets more steps start, and an idle cluster without keep-alive terminates.
        lifecycle.run_pending_steps(account, cluster)


def _to_epoch_seconds(moment: Any) -> float:
    return moment if isinstance(moment, int | float) else parse_to_aware_datetime(moment).timestamp()
