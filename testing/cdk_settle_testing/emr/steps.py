"""The EMR operations on steps."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, without_internal_fields
from cdk_settle_testing.emr.lifecycle import run_steps
from cdk_settle_testing.emr.state import (
    READY_STATES,
    STEP,
    add_cluster_child,
    as_response,
    cluster_children,
    invalid_request,
    list_page,
    modifiable_cluster,
    operation,
    read_cluster_children,
    validation_error,
)

_ACTIONS_ON_FAILURE = ("TERMINATE_CLUSTER", "TERMINATE_JOB_FLOW", "CANCEL_AND_WAIT", "CONTINUE")
_MAX_ACTIVE_STEPS = 256


@operation
def add_job_flow_steps(account: Account, request: JsonDict) -> JsonDict:
    cluster = modifiable_cluster(account, request["JobFlowId"])
    actions = {step.get("ActionOnFailure", "CONTINUE") for step in request["Steps"]}
    if cluster["StepConcurrencyLevel"] > 1 and actions - {"CONTINUE"}:
        raise validation_error(
            "The ActionOnFailure setting is not valid when the step concurrency level is greater than 1."
        )
    active = sum(step["status"] in ("PENDING", "RUNNING") for step in cluster_children(account, STEP, cluster))
    added = [
        add_cluster_child(account, STEP, "s", cluster, doc, "PENDING")
        for doc in validated(request["Steps"], request.get("ExecutionRoleArn"), active)
    ]
    if cluster["status"] in READY_STATES:
        run_steps(account, cluster)
    return {"StepIds": [step.key for step in added]}


@operation
def list_steps(account: Account, request: JsonDict) -> JsonDict:
    states, ids = request.get("StepStates"), request.get("StepIds")
    if len(ids or ()) > 10:
        raise invalid_request("At most 10 step ids can be given.")
    steps = [
        as_response(doc)
        for doc in reversed(read_cluster_children(account, STEP, request["ClusterId"]))
        if (not states or doc["status"] in states) and (not ids or doc["Id"] in ids)
    ]
    return list_page("Steps", steps, request)


@operation
def describe_step(account: Account, request: JsonDict) -> JsonDict:
    for doc in read_cluster_children(account, STEP, request["ClusterId"]):
        if doc["Id"] == request["StepId"]:
            return {"Step": without_internal_fields({**as_response(doc), "ExecutionRoleArn": doc["_role"]})}
    raise invalid_request(f"Step id '{request['StepId']}' is not valid.")


def validated(steps: list[JsonDict], role: str | None, active: int = 0) -> list[JsonDict]:
    if active + len(steps) > _MAX_ACTIVE_STEPS:
        raise validation_error(f"Maximum number of active steps ({_MAX_ACTIVE_STEPS}) for cluster exceeded.")
    docs = []
    for step in steps:
        action, jar = step.get("ActionOnFailure", _ACTIONS_ON_FAILURE[0]), step["HadoopJarStep"]
        if action not in _ACTIONS_ON_FAILURE:
            raise validation_error(f"ActionOnFailure '{action}' is not one of {', '.join(_ACTIONS_ON_FAILURE)}.")
        properties = {entry.get("Key", ""): entry.get("Value", "") for entry in jar.get("Properties", ())}
        config = {"Args": [], **jar, "Properties": properties}
        logs = step.get("StepMonitoringConfiguration", {}).get("S3MonitoringConfiguration", {})
        docs.append({"Name": step["Name"], "ActionOnFailure": action, "Config": config, **logs, "_role": role})
    return docs
