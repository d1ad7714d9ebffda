"""What deleting an orphan takes with it. An orphan has no declaration, so one is made from the live resource."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from botocore.exceptions import ClientError

from cdk_settle_handlers.batch.kind import ComputeEnvironmentKind
from cdk_settle_handlers.batch.queues import all_queues
from cdk_settle_handlers.batch.spec import own_service_role
from cdk_settle_handlers.emr.kind import EmrClusterKind
from cdk_settle_handlers.emr.security_groups import GROUP_PROPS
from cdk_settle_handlers.engine.aws import matches
from cdk_settle_handlers.engine.kind import Kind, Live
from cdk_settle_handlers.engine.schema import Values

SERVICES = "activeServicesCount"
_FORCED = ("delete_job_queues", "restore_service_role", "lift_protection_on_delete")
_ECS_CONTENTS = {
    "delete its services": (SERVICES,),
    "stop its tasks": ("runningTasksCount", "pendingTasksCount"),
    "deregister its container instances": ("registeredContainerInstancesCount",),
}


@dataclass(frozen=True)
class Consequence:
    what: str
    count: int | None = field(default=None, compare=False)
    needs_force: bool = False

    def __str__(self) -> str:
        return self.what if self.count is None else f"{self.what} ({self.count})"


def declare(reader: Kind, live: Live, force: bool) -> Values:
    values = {**reader.spec.canonical(reader.created_with(live))}
    values.update((prop, force) for prop in _FORCED if prop in values)
    if isinstance(reader, EmrClusterKind):
        # The kind itself leaves alone any group that does not carry the stack's marker.
        values["owns_security_groups"] = any(values[prop] for prop in GROUP_PROPS)
    return values


def of_deleting(kind: Kind, live: Live) -> Iterator[Consequence]:
    if isinstance(kind, ComputeEnvironmentKind):
        yield from _of_an_environment(kind, live)
    if live.described.get("TerminationProtected"):
        yield Consequence("lift its termination protection", needs_force=True)
    for what, counters in _ECS_CONTENTS.items():
        if count := sum(live.described.get(counter, 0) for counter in counters):
            yield Consequence(what, count)


def _of_an_environment(kind: ComputeEnvironmentKind, live: Live) -> Iterator[Consequence]:
    for queue in all_queues(kind.batch):
        attached = any(one["computeEnvironment"] in (live.arn, live.name) for one in queue["computeEnvironmentOrder"])
        if attached and queue.get("status") != "DELETING":
            yield Consequence(f"delete the job queue {queue['jobQueueName']}", needs_force=True)
    if role := own_service_role(kind.desired):
        name = role.rpartition("/")[2]
        try:
            kind.run.aws.client("iam").get_role(RoleName=name)
        except ClientError as error:
            if not matches(error, "^NoSuchEntity"):
                raise
            yield Consequence(f"restore the service role {name} for the teardown", needs_force=True)
