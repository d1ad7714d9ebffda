"""Empties a cluster, which ECS demands before it deletes one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..engine.aws import ignoring
from ..engine.common import Switch
from ..engine.kind import Live
from ..engine.outcomes import Refused, Wait
from ..engine.run import Run
from ..engine.wording import some_of

if TYPE_CHECKING:
    from mypy_boto3_ecs import ECSClient

_PAGE = 100
_LIST_LAG = 5
_ALREADY_GONE = r"^Service(NotFound|NotActive)Exception|^InvalidParameterException: .*(not found|[Ii]nactive)"


def drain(run: Run, ecs: ECSClient, live: Live) -> Wait | None:
    """Remove one page of what is in the cluster. None when nothing is listed any more."""
    cluster = live.arn
    services = ecs.list_services(cluster=cluster, maxResults=_PAGE)["serviceArns"]
    # Pending tasks are listed too: the filter is on the status that a task is meant to reach.
    tasks = ecs.list_tasks(cluster=cluster, desiredStatus="RUNNING", maxResults=_PAGE)["taskArns"]
    instances = ecs.list_container_instances(cluster=cluster, maxResults=_PAGE)["containerInstanceArns"]
    # Services go first, or they would start new tasks.
    contents: list[tuple[str, Sequence[str], Callable[[str], object]]] = [
        ("services", services, lambda arn: ecs.delete_service(cluster=cluster, service=arn, force=True)),
        ("tasks", tasks, lambda arn: ecs.stop_task(cluster=cluster, task=arn, reason="The cluster is being deleted")),
        (
            "container instances",
            instances,
            lambda arn: ecs.deregister_container_instance(cluster=cluster, containerInstance=arn, force=True),
        ),
    ]
    contents = [entry for entry in contents if entry[1]]
    if not contents:
        return None
    if forbidden_by := _forbidden_by(run):
        found = "; ".join(f"{what} {some_of([arn.rpartition('/')[2] for arn in arns])}" for what, arns, _ in contents)
        # What the stack itself has just deleted may still be listed.
        if run.patient_with("contents", 3 * _LIST_LAG):
            return Wait(f"{live.name} still lists {found}", _LIST_LAG)
        raise Refused(f"ECS cluster {live.name} still has {found}, and {forbidden_by}. Remove them, then try again.")

    what, arns, remove = contents[0]
    for arn in arns:
        with ignoring(_ALREADY_GONE):
            remove(arn)
        if not run.has_time:
            break
    return Wait(f"removing {what} from {live.name}: {some_of([arn.rpartition('/')[2] for arn in arns])}", _LIST_LAG)


def _forbidden_by(run: Run) -> str | None:
    if run.forbids(Switch.DRAINING):
        return "the StrictProfile forbids forced draining"
    return None if run.request.values["drain_on_delete"] else "drain_on_delete is False"
