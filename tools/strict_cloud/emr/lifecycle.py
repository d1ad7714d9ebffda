"""How an EMR cluster gets from STARTING, through its steps, to TERMINATED."""

from functools import partial

from strict_cloud.emr.state import ENDING, FLEET, GROUP, STEP, move, parts
from strict_cloud.records import Doc, Record
from strict_cloud.world import World

_VALIDATION_SHARE = 0.1  # Of the shortest start: a cluster with a bad role or network fails early.


def start(world: World, cluster: Record, mistake: str | None) -> None:
    def bootstrap() -> None:
        if cluster["status"] == "STARTING":
            cluster.doc["MasterPublicDnsName"] = f"ip-10-0-0-{world.token(2, '123456789')}.ec2.internal"
            move(world, cluster, "BOOTSTRAPPING", "Running bootstrap actions")
            world.after(cluster, world.timings.emr_bootstrapping, come_up)

    def come_up() -> None:
        if cluster["status"] != "BOOTSTRAPPING":
            return
        if failure:
            terminate(world, cluster, "BOOTSTRAP_FAILURE", failure)
            return
        for nodes in _nodes(world, cluster):
            fill(nodes.doc)
            move(world, nodes, "RUNNING")
        run_steps(world, cluster)

    move(world, cluster, "STARTING")
    span = world.timings.emr_starting
    if mistake:
        seconds = _VALIDATION_SHARE * (span[0] if isinstance(span, tuple) else span)
        world.after(cluster, seconds, lambda: terminate(world, cluster, "VALIDATION_ERROR", mistake))
    else:
        failure = world.take("emr bootstrap fails")
        world.after(cluster, span, bootstrap)


def fill(nodes: Doc, *, empty: bool = False) -> None:
    """Give a group or fleet the capacity that it asks for, or none."""
    for actual, wanted in (
        ("RunningInstanceCount", "RequestedInstanceCount"),
        ("ProvisionedOnDemandCapacity", "TargetOnDemandCapacity"),
        ("ProvisionedSpotCapacity", "TargetSpotCapacity"),
    ):
        if wanted in nodes:
            nodes[actual] = 0 if empty else nodes[wanted]


def run_steps(world: World, cluster: Record) -> None:
    """Start the steps for which there is room. With none left, wait or end."""
    if cluster["status"] in ENDING:
        return
    steps = parts(world, STEP, cluster)
    room = cluster["StepConcurrencyLevel"] - sum(step["status"] == "RUNNING" for step in steps)
    for step in [step for step in steps if step["status"] == "PENDING"][: max(0, room)]:
        move(world, step, "RUNNING")
        world.after(step, world.timings.emr_step, partial(_finish_step, world, cluster, step))
    if any(step["status"] == "RUNNING" for step in steps):
        if cluster["status"] != "RUNNING":
            move(world, cluster, "RUNNING", "Running step")
    elif cluster["AutoTerminate"]:
        failed = any(step["status"] == "FAILED" for step in steps)
        terminate(world, cluster, "ALL_STEPS_COMPLETED", "Steps completed with errors" if failed else "Steps completed")
    elif cluster["status"] != "WAITING":
        move(world, cluster, "WAITING", "Cluster ready to run steps.")


def terminate(world: World, cluster: Record, code: str, message: str) -> None:
    def terminated() -> None:
        for nodes in _nodes(world, cluster):
            fill(nodes.doc, empty=True)
            move(world, nodes, "TERMINATED", "Job flow terminated", "CLUSTER_TERMINATED")
        normal = code in ("USER_REQUEST", "ALL_STEPS_COMPLETED")
        move(world, cluster, "TERMINATED" if normal else "TERMINATED_WITH_ERRORS", message, code)

    if cluster["status"] in ENDING:
        return
    if cluster["status"] == "STARTING":
        # A cluster that hangs while starting can still be terminated.
        cluster.frozen = False
    _cancel_steps(world, cluster, "PENDING", "RUNNING")
    for nodes in _nodes(world, cluster):
        move(world, nodes, "TERMINATING", "Job flow terminated", "CLUSTER_TERMINATED")
    move(world, cluster, "TERMINATING", message, code)
    world.after(cluster, world.timings.emr_terminating, terminated)


def _finish_step(world: World, cluster: Record, step: Record) -> None:
    if step["status"] != "RUNNING":
        return
    fails = world.take(f"emr step {step['Name']} fails") or world.take("emr step fails")
    move(world, step, "FAILED" if fails else "COMPLETED")
    action = step["ActionOnFailure"] if fails else "CONTINUE"
    # Protection saves a long-running cluster from a failed step, but not a transient one.
    if action.startswith("TERMINATE") and (cluster["AutoTerminate"] or not cluster["TerminationProtected"]):
        terminate(world, cluster, "STEP_FAILURE", f"Shut down as step {step.key} ({step['Name']}) failed")
    elif action != "CONTINUE":
        _cancel_steps(world, cluster, "PENDING")
    run_steps(world, cluster)


def _cancel_steps(world: World, cluster: Record, *states: str) -> None:
    for step in parts(world, STEP, cluster):
        if step["status"] in states:
            move(world, step, "CANCELLED")


def _nodes(world: World, cluster: Record) -> list[Record]:
    return parts(world, GROUP, cluster) + parts(world, FLEET, cluster)
