"""The capacity providers that do more to a cluster than stand in its list."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from botocore.exceptions import ClientError

from ...aws.client import chunks
from ...aws.errors import DENIED, describe_error, matches
from ...model.changes import Change
from ...model.markers import CLOUDFORMATION_STACK_TAG
from ...model.unknown import is_known
from ...model.wording import list_first_few
from ...runtime.decision import WriteSituation
from ...runtime.errors import TerminalError
from ...runtime.journal_keys import EventKey, NoticeKey, TimerKey
from ...runtime.live import Live
from ...runtime.obstacles import Obstacle
from ...runtime.outcomes import Wait
from ...runtime.run import Run
from .model import EcsClusterModel
from .rules import FARGATE_PROVIDERS

PROTECTION = "scale_in_protection"

_LAG = 5
_LEAVING = ("Terminat", "Detach")

_STILL_PROTECTED = NoticeKey("scale-in protection")
_PROVIDER_DETACHED = NoticeKey("detached")
_PROVIDERS_STILL_LISTED = TimerKey("cluster-scoped providers")

_PROVIDER_WAS_ATTACHED = EventKey("cluster-scoped provider: {}")


def cluster_scoped(run: Run[EcsClusterModel], names: Iterable[str]) -> dict[str, str]:
    """The status of each Managed Instances provider among these. ECS lists them in their cluster by itself."""
    # An older botocore can neither name the cluster, which ECS may need to find one, nor read a provider's type.
    found = {name: {"status": "UNKNOWN"} for name in names if name not in FARGATE_PROVIDERS}
    found |= {one["name"]: dict(one) for one in _describe(run, found)}
    return {name: one["status"] for name, one in found.items() if "autoScalingGroupProvider" not in one}


def watch_cluster_scoped(run: Run[EcsClusterModel], live: Live) -> None:
    """Before a call that cannot list them. ECS is said to keep them, though its reference detaches what is left out."""
    for name in cluster_scoped(run, live.described.get("capacityProviders", [])):
        run.record(_PROVIDER_WAS_ATTACHED.of(name))


def tell_of_detached(run: Run[EcsClusterModel], live: Live) -> None:
    watched = run.subjects_of(_PROVIDER_WAS_ATTACHED)
    if lost := sorted(watched.difference(live.described.get("capacityProviders", []))):
        run.notify(
            _PROVIDER_DETACHED,
            f"{live.name} no longer lists the Managed Instances capacity provider {list_first_few(lost)}.",
        )


class ManagedInstancesProviders(Obstacle[EcsClusterModel]):
    """They block a delete, and cannot be detached. CloudFormation deletes the stack's own before the cluster."""

    def losses(self, situation: WriteSituation) -> tuple[()]:
        return ()

    def clear(self) -> Wait | None:
        run, name = self.run, self.live.name
        found = cluster_scoped(run, self.live.described.get("capacityProviders", []))
        staying = [one for one, status in found.items() if status not in ("DEPROVISIONING", "INACTIVE")]
        if staying and not run.has_waited_less_than(_PROVIDERS_STILL_LISTED, 3 * _LAG):
            raise TerminalError(
                f"ECS cluster {name} still has the Managed Instances capacity provider {list_first_few(staying)}. "
                "Delete that, then try again."
            )
        return Wait(f"{name} still lists the capacity provider {list_first_few(list(found))}", _LAG) if found else None


def protection_left_behind(run: Run[EcsClusterModel], staying: Sequence[str]) -> Iterator[Change]:
    """For each provider that the stack takes away. It comes last, so that one which is still in use stays protected."""
    lists = (one.capacity_providers for one in run.request.earlier if is_known([one.capacity_providers, staying]))
    for provider in _describe(run, sorted({name for names in lists for name in names if name not in staying})):
        if provider.get("autoScalingGroupProvider", {}).get("managedTerminationProtection") == "ENABLED":
            yield Change(PROTECTION, "protected", None, provider["name"], verify=False, last=True)


def lift_scale_in_protection(run: Run[EcsClusterModel], names: Sequence[str]) -> None:
    """ECS leaves instances protected when their provider is detached, and their group's delete then hangs."""
    for group in _groups_of_this_stack(run, names):
        staying = (one for one in group["Instances"] if not one["LifecycleState"].startswith(_LEAVING))
        for batch in chunks([one["InstanceId"] for one in staying if one["ProtectedFromScaleIn"]], 50):
            run.aws.client("autoscaling").set_instance_protection(
                AutoScalingGroupName=group["AutoScalingGroupName"], InstanceIds=batch, ProtectedFromScaleIn=False
            )


def lift_protection_of_removed(run: Run[EcsClusterModel], names: Sequence[str]) -> None:
    """A denial fails an update. A rollback only reports it, since a failed rollback leaves the stack unusable."""
    try:
        lift_scale_in_protection(run, names)
    except ClientError as error:
        if not (run.rolling_back and matches(error, DENIED)):
            raise
        advice = (
            f"Turn off scale-in protection for the instances of {list_first_few(names)}, so that they can be deleted."
        )
        run.notify(_STILL_PROTECTED, f"{describe_error(error)}. {advice}")


def _groups_of_this_stack(run: Run[EcsClusterModel], names: Sequence[str]) -> Iterator[Mapping[str, Any]]:
    for provider in _describe(run, names):
        if settings := provider.get("autoScalingGroupProvider"):
            name = settings["autoScalingGroupArn"].split(":autoScalingGroupName/")[-1]
            found = run.aws.client("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=[name])
            for group in found["AutoScalingGroups"]:
                tags = {tag["Key"]: tag["Value"] for tag in group.get("Tags", [])}
                if tags.get(CLOUDFORMATION_STACK_TAG) == run.request.owner.stack_id:
                    yield group


def _describe(run: Run[EcsClusterModel], names: Iterable[str]) -> Iterator[Mapping[str, Any]]:
    # A page holds ten.
    for batch in chunks([name for name in names if name not in FARGATE_PROVIDERS], 10):
        yield from run.aws.client("ecs").describe_capacity_providers(capacityProviders=batch)["capacityProviders"]
