"""The EMR operations on steps."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, public
from cdk_settle_testing.emr.lifecycle import run_steps
from cdk_settle_testing.emr.state import (
    STEP,
    UP,
    add_part,
    bad_request,
    changeable,
    invalid,
    listing,
    operation,
    parts,
    read_parts,
    shown,
)

_ACTIONS = ("TERMINATE_CLUSTER", "TERMINATE_JOB_FLOW", "CANCEL_AND_WAIT", "CONTINUE")
_MOST_ACTIVE = 256


@operation
def add_job_flow_steps(account: Account, request: Doc) -> Doc:
    cluster = changeable(account, request["JobFlowId"])
    actions = {step.get("ActionOnFailure", "CONTINUE") for step in request["Steps"]}
    if cluster["StepConcurrencyLevel"] > 1 and actions - {"CONTINUE"}:
        raise invalid("The ActionOnFailure setting is not valid when the step concurrency level is greater than 1.")
    active = sum(step["status"] in ("PENDING", "RUNNING") for step in parts(account, STEP, cluster))
    added = [
        add_part(account, STEP, "s", cluster, doc, "PENDING")
        for doc in checked(request["Steps"], request.get("ExecutionRoleArn"), active)
    ]
    if cluster["status"] in UP:
        run_steps(account, cluster)
    return {"StepIds": [step.key for step in added]}


@operation
def list_steps(account: Account, request: Doc) -> Doc:
    states, ids = request.get("StepStates"), request.get("StepIds")
    if len(ids or ()) > 10:
        raise bad_request("At most 10 step ids can be given.")
    steps = [
        shown(doc)
        for doc in reversed(read_parts(account, STEP, request["ClusterId"]))
        if (not states or doc["status"] in states) and (not ids or doc["Id"] in ids)
    ]
    return listing("Steps", steps, request)


@operation
def describe_step(account: Account, request: Doc) -> Doc:
    for doc in read_parts(account, STEP, request["ClusterId"]):
        if doc["Id"] == request["StepId"]:
            return {"Step": public({**shown(doc), "ExecutionRoleArn": doc["_role"]})}
    raise bad_request(f"Step id '{request['StepId']}' is not valid.")


def checked(steps: list[Doc], role: str | None, active: int = 0) -> list[Doc]:
    if active + len(steps) > _MOST_ACTIVE:
        raise invalid(f"Maximum number of active steps ({_MOST_ACTIVE}) for cluster exceeded.")
    docs = []
    for step in steps:
        action, jar = step.get("ActionOnFailure", _ACTIONS[0]), step["HadoopJarStep"]
        if action not in _ACTIONS:
            raise invalid(f"ActionOnFailure '{action}' is not one of {', '.join(_ACTIONS)}.")
        properties = {entry.get("Key", ""): entry.get("Value", "") for entry in jar.get("Properties", ())}
        config = {"Args": [], **jar, "Properties": properties}
        logs = step.get("StepMonitoringConfiguration", {}).get("S3MonitoringConfiguration", {})
        docs.append({"Name": step["Name"], "ActionOnFailure": action, "Config": config, **logs, "_role": role})
    return docs
