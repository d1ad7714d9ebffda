"""The state transitions of an EMR cluster, from STARTING through its steps to TERMINATED."""

from functools import partial

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, Record
from cdk_settle_testing.emr.failures import Ending, failure_details
from cdk_settle_testing.emr.state import ENDING, FLEET, GROUP, STEP, move, parts, timings

_VALIDATION_SHARE = 0.1  # A cluster with an invalid role or network fails after this fraction of the shortest start.


def start(account: Account, cluster: Record, mistake: str | None) -> None:
    def bootstrap() -> None:
        if cluster["status"] == "STARTING":
            cluster.doc["MasterPublicDnsName"] = f"ip-10-0-0-{account.token(2, '123456789')}.ec2.internal"
            move(account, cluster, "BOOTSTRAPPING", "Running bootstrap actions")
            account.after(cluster, timings(account).emr_bootstrapping, come_up)

    def come_up() -> None:
        if cluster["status"] != "BOOTSTRAPPING":
            return
        if failure:
            fail(failure.on(cluster, f"i-{account.token(17, '0123456789abcdef')}"))
            return
        for nodes in _nodes(account, cluster):
            fill(nodes.doc)
            move(account, nodes, "RUNNING")
        run_steps(account, cluster)

    def fail(ending: Ending) -> None:
        if cluster["status"] not in ENDING:
            terminate(account, cluster, ending.code, ending.message)
            cluster.doc["_failure"] = {"ErrorDetails": ending.details}

    move(account, cluster, "STARTING")
    span = timings(account).emr_starting
    if early := Ending("VALIDATION_ERROR", mistake) if mistake else account.take("emr launch fails"):
        seconds = _VALIDATION_SHARE * (span[0] if isinstance(span, tuple) else span)
        account.after(cluster, seconds, partial(fail, early))
    else:
        failure = account.take("emr bootstrap fails")
        account.after(cluster, span, bootstrap)


def fill(nodes: Doc, *, empty: bool = False) -> None:
    """Set the running capacity of a group or fleet to its requested capacity, or to zero if `empty` is set."""
    for actual, wanted in (
        ("RunningInstanceCount", "RequestedInstanceCount"),
        ("ProvisionedOnDemandCapacity", "TargetOnDemandCapacity"),
        ("ProvisionedSpotCapacity", "TargetSpotCapacity"),
    ):
        if wanted in nodes:
            nodes[actual] = 0 if empty else nodes[wanted]


def run_steps(account: Account, cluster: Record) -> None:
    """Start as many pending steps as the concurrency level allows.

    With no step left, the cluster waits or terminates.
    """
    if cluster["status"] in ENDING:
        return
    steps = parts(account, STEP, cluster)
    room = cluster["StepConcurrencyLevel"] - sum(step["status"] == "RUNNING" for step in steps)
    for step in [step for step in steps if step["status"] == "PENDING"][: max(0, room)]:
        move(account, step, "RUNNING")
        span = account.take(f"emr step {step['Name']} lasts") or timings(account).emr_step
        account.after(step, span, partial(_finish_step, account, cluster, step))
    if any(step["status"] == "RUNNING" for step in steps):
        if cluster["status"] != "RUNNING":
            move(account, cluster, "RUNNING", "Running step")
    elif cluster["AutoTerminate"]:
        failed = any(step["status"] == "FAILED" for step in steps)
        terminate(
            account, cluster, "ALL_STEPS_COMPLETED", "Steps completed with errors" if failed else "Steps completed"
        )
    elif cluster["status"] != "WAITING":
        move(account, cluster, "WAITING", "Cluster ready to run steps.")


def terminate(account: Account, cluster: Record, code: str, message: str) -> None:
    def terminated() -> None:
        for nodes in _nodes(account, cluster):
            fill(nodes.doc, empty=True)
            move(account, nodes, "TERMINATED", "Job flow terminated", "CLUSTER_TERMINATED")
        normal = code in ("USER_REQUEST", "ALL_STEPS_COMPLETED")
        move(account, cluster, "TERMINATED" if normal else "TERMINATED_WITH_ERRORS", message, code)

    if cluster["status"] in ENDING:
        return
    if cluster["status"] == "STARTING":
        # A cluster that hangs while starting can still be terminated.
        cluster.frozen = False
    _cancel_steps(account, cluster, "PENDING", "RUNNING")
    for nodes in _nodes(account, cluster):
        move(account, nodes, "TERMINATING", "Job flow terminated", "CLUSTER_TERMINATED")
    move(account, cluster, "TERMINATING", message, code)
    account.after(cluster, timings(account).emr_terminating, terminated)


def _finish_step(account: Account, cluster: Record, step: Record) -> None:
    if step["status"] != "RUNNING":
        return
    fails = account.take(f"emr step {step['Name']} fails") or account.take("emr step fails")
    move(account, step, "FAILED" if fails else "COMPLETED")
    if fails:
        step.doc["_failure"] = {"FailureDetails": failure_details(cluster, step)}
    action = step["ActionOnFailure"] if fails else "CONTINUE"
    # Termination protection keeps a cluster with keep-alive running after a failed step, but not a transient cluster.
    if action.startswith("TERMINATE") and (cluster["AutoTerminate"] or not cluster["TerminationProtected"]):
        terminate(account, cluster, "STEP_FAILURE", f"Shut down as step {step.key} ({step['Name']}) failed")
    elif action != "CONTINUE":
        _cancel_steps(account, cluster, "PENDING")
    run_steps(account, cluster)


def _cancel_steps(account: Account, cluster: Record, *states: str) -> None:
    for step in parts(account, STEP, cluster):
        if step["status"] in states:
            move(account, step, "CANCELLED")


def _nodes(account: Account, cluster: Record) -> list[Record]:
    return parts(account, GROUP, cluster) + parts(account, FLEET, cluster)
