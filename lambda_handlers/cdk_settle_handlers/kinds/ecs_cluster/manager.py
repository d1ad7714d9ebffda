"""The lifecycle of an ECS cluster."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from ...aws.client import chunks, paginate
from ...aws.errors import describe_error, ignoring, matches
from ...model import api
from ...model.changes import STATUS_REPAIR_PATH, Change, changes_sent_by, changes_to_fields, compare
from ...model.fields import Model
from ...model.losses import Loss, LossType
from ...model.markers import Tags
from ...model.types import Values
from ...model.unknown import is_known
from ...model.wording import list_first_few
from ...runtime.activity import Activity
from ...runtime.capabilities import (
    FinishesUpdatesLater,
    HasObstacles,
    ReadsUpdatableValues,
    ReportsActivity,
    SearchesByTags,
    TagIndex,
)
from ...runtime.errors import Retryable, TerminalError, TryLater
from ...runtime.finding import described_values
from ...runtime.journal_keys import EventKey
from ...runtime.live import Live, Phase
from ...runtime.manager import Manager
from ...runtime.outcomes import Wait
from . import activity, providers
from .drain import Contents
from .model import PUT_CAPACITY, TAG_LIST, UPDATE_CLUSTER, EcsClusterModel

if TYPE_CHECKING:
    from mypy_boto3_ecs import ECSClient

_PHASES = {
    "ACTIVE": Phase.STEADY,
    "FAILED": Phase.FAILED,
    "DEPROVISIONING": Phase.DELETING,
    "INACTIVE": Phase.DELETED,
}

_PROVIDERS_IN_USE = EventKey("providers in use")
_DELETE_SENT = EventKey("delete")
_DETACH_SENT = EventKey("detach")


class EcsClusterManager(
    Manager[EcsClusterModel], FinishesUpdatesLater, HasObstacles, ReadsUpdatableValues, ReportsActivity, SearchesByTags
):
    model = EcsClusterModel
    poll_seconds = 1
    read_lag = 10
    delete_call = "DeleteCluster"
    work_outlasts_updates = False  # ECS itself refuses to detach a capacity provider that is in use.
    retryable = (
        # In a new account, the first call makes the role that it then cannot assume.
        Retryable(r"Unable to assume the service linked role", 180, "Check that AWSServiceRoleForECS can be created."),
        Retryable(r"^UpdateInProgressException"),
        # A deleted service drains for as long as its load balancer says, and holds its provider meanwhile.
        Retryable(r"^ClusterContains(Services|Tasks)Exception|^ResourceInUseException"),
        # These two leave at once when told to, so what stays is something that we cannot remove.
        Retryable(
            r"^ClusterContainsContainerInstancesException",
            120,
            "Stop the instances that keep registering with the cluster, then try again.",
        ),
        Retryable(
            r"^ClusterContainsCapacityProviderException|Cluster Scoped Capacity Providers are attached",
            120,
            "Delete the capacity providers that belong to the cluster, then try again.",
        ),
        # Auto Scaling does not change the protection of an instance that is launching, or has just left.
        Retryable(r"^ValidationError: The instance \S+ is not (in InService|part of)", 600),
        Retryable(r"^ClusterNotFoundException", 60, "Something else deleted the cluster; try again."),
    )

    @cached_property
    def ecs(self) -> ECSClient:
        client: ECSClient = self.run.aws.client("ecs")
        return client

    def describe(self, physical_ids: Sequence[str]) -> Iterator[Live]:
        for batch in chunks(physical_ids, 100):
            found = self.ecs.describe_clusters(
                clusters=list(batch), include=["TAGS", "SETTINGS", "CONFIGURATIONS", "ATTACHMENTS"]
            )
            yield from map(_live, found["clusters"])

    def search(self) -> Iterable[Live]:
        arns = list(paginate(self.ecs, "list_clusters", maxResults=100))
        return [live for live in self.describe(arns) if live.exists]

    def possible_duplicates(self, physical_ids: Collection[str], tagged: TagIndex) -> Iterable[Live]:
        page = self.ecs.list_clusters(maxResults=100)
        arns = tagged("ecs:cluster") if page.get("nextToken") else page["clusterArns"]
        return [live for live in self.describe(sorted({*physical_ids, *arns})) if live.exists]

    def attributes(self, live: Live) -> Mapping[str, str]:
        return {"ClusterName": live.name, "ClusterArn": live.arn}

    def activity(self, live: Live) -> Activity:
        return activity.activity(live)

    def diff(self, live: Live) -> Iterator[Change]:
        expected = self.desired.name_known_to_instances
        if expected not in (None, live.name):
            fix = f"the instances of a capacity provider must know its name at synth. Set cluster_name={live.name!r}."
            yield Change("cluster_name", live.name, expected, refusal=fix)
        if live.described.get("attachmentsStatus") == "UPDATE_FAILED":
            yield Change(STATUS_REPAIR_PATH, "UPDATE_FAILED", "UPDATE_COMPLETE")
        current = self._current(live)
        wanted = self._wanted(current)
        yield from map(_with_loss_of_keys, compare(current, wanted))
        yield from providers.protection_left_behind(self.run, wanted.capacity_providers)

    def _wanted(self, current: EcsClusterModel) -> EcsClusterModel:
        try:
            namespace = self._namespace_arn
        except TerminalError:
            if not self.run.rolling_back:
                raise
            # The update failed for the same reason, and a rollback that fails too would wedge the stack.
            namespace = current.service_connect_namespace
        attached, strategy = self.desired.capacity_providers, self.desired.default_capacity_provider_strategy
        # Until the stack declares these, they may be a native ClusterCapacityProviderAssociations'.
        if not any(one.capacity_providers for one in self.request.declarations):
            attached = current.capacity_providers
        if not any(one.default_capacity_provider_strategy for one in self.request.declarations):
            held = current.default_capacity_provider_strategy
            strategy = held if is_known(attached) and all(one.capacity_provider in attached for one in held) else []
        if self.run.count(_PROVIDERS_IN_USE):
            # A rollback keeps these: CloudFormation deletes the services that use them only later.
            attached = sorted({*attached, *current.capacity_providers})
        capacity = {"capacity_providers": attached, "default_capacity_provider_strategy": strategy}
        return self.request.keeping_undeclared(current).replace(service_connect_namespace=namespace, **capacity)

    def updatable_values(self, live: Live, declaration: EcsClusterModel, names: Sequence[str]) -> Values:
        current = self._current(live)
        return {name: current[name] for name in described_values(self, live, names)}

    def obstacles(self, live: Live) -> tuple[providers.ManagedInstancesProviders, Contents]:
        return providers.ManagedInstancesProviders(self.run, live), Contents(self.run, live)

    def unfinished_update(self, live: Live) -> None:
        providers.tell_of_detached(self.run, live)

    def create(self, name: str, tags: Tags, predecessor: Live | None) -> str:
        new = self.desired.replace(cluster_name=name, tags=tags, service_connect_namespace=self._namespace_arn)
        request = _without_idle_configuration(api.create_request(new), new)
        return self.ecs.create_cluster(**api.with_extra_members(request, new))["cluster"]["clusterArn"]

    def sync(self, live: Live, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        current = self._current(live)
        wanted = self._wanted(current)
        if covered := changes_sent_by(UPDATE_CLUSTER, changes, wanted):
            request = api.update_request(UPDATE_CLUSTER, wanted, current, [change.field for change in covered])
            self.ecs.update_cluster(cluster=live.arn, **_without_idle_configuration(request, wanted, current))
            yield covered
        elif covered := changes_sent_by(PUT_CAPACITY, changes, wanted) + changes_to_fields(changes, STATUS_REPAIR_PATH):
            self._put_capacity(live, wanted, current)
            yield covered
        elif covered := changes_to_fields(changes, providers.PROTECTION):
            providers.lift_protection_of_removed(self.run, [str(change.key) for change in covered])
            yield covered

    def tag(self, live: Live, tags: Tags) -> None:
        self.ecs.tag_resource(resourceArn=live.arn, tags=TAG_LIST.to_api(tags))

    def untag(self, live: Live, keys: Sequence[str]) -> None:
        self.ecs.untag_resource(resourceArn=live.arn, tagKeys=list(keys))

    def delete(self, live: Live) -> Wait:
        if self.run.happened_within(_DELETE_SENT, self.read_lag):
            return Wait(str(live))
        if live.described.get("capacityProviders") and live.phase is Phase.STEADY:
            if not self.run.happened_within(_DETACH_SENT, self.read_lag):
                self.ecs.put_cluster_capacity_providers(
                    cluster=live.arn, capacityProviders=[], defaultCapacityProviderStrategy=[]
                )
                self.run.record(_DETACH_SENT)
            return Wait(f"detaching the capacity providers of {live.name}")
        providers.lift_scale_in_protection(self.run, self.desired.capacity_providers)
        with ignoring("^ClusterNotFoundException"):
            self.ecs.delete_cluster(cluster=live.arn)
        self.run.record(_DELETE_SENT)
        return Wait(f"deleting {live.name}")

    def _current(self, live: Live) -> EcsClusterModel:
        """The live settings, without the providers that ECS attaches by itself."""
        current = api.read(EcsClusterModel, live.described)
        undeclared = [name for name in current.capacity_providers if name not in self.desired.capacity_providers]
        scoped = providers.cluster_scoped(self.run, undeclared)
        return current.replace(capacity_providers=[name for name in current.capacity_providers if name not in scoped])

    @cached_property
    def _namespace_arn(self) -> str | None:
        """ECS reads a name back as an ARN, and for an unknown name makes a namespace that it never deletes."""
        namespace = self.desired.service_connect_namespace
        if namespace is None or not is_known(namespace) or namespace.startswith("arn:"):
            return namespace
        known = paginate(self.run.aws.client("servicediscovery"), "list_namespaces")
        arns: list[str] = [found["Arn"] for found in known if namespace in (found["Name"], found["Id"])]
        if len(arns) != 1:
            found = f"{len(arns)} Cloud Map namespaces have" if arns else "no Cloud Map namespace has"
            raise TerminalError(
                f"service_connect_namespace is {namespace!r}, but {found} that name. Pass the namespace_arn of one "
                "that exists, or make one with default_cloud_map_namespace."
            )
        return arns[0]

    def _put_capacity(self, live: Live, wanted: EcsClusterModel, current: EcsClusterModel) -> None:
        request = api.update_request(PUT_CAPACITY, wanted, current, changed=())
        providers.watch_cluster_scoped(self.run, live)
        try:
            self.ecs.put_cluster_capacity_providers(cluster=live.arn, **request)
        except ClientError as error:
            if not matches(error, "^ResourceInUseException"):
                raise
            if self.run.rolling_back:
                self.run.record(_PROVIDERS_IN_USE)
                raise TryLater(f"{describe_error(error)}; keeping the providers of {live.name}") from None
            dropped = sorted(set(current.capacity_providers) - set(wanted.capacity_providers))
            users = list_first_few(list(self._services_using(live, dropped))) or "tasks, or services that are draining"
            raise TerminalError(
                f"{describe_error(error)}. {', '.join(dropped)} cannot leave {live.name} while in use by {users}. "
                "Move them to another provider in one deploy, and remove it in the next."
            ) from None

    def _services_using(self, live: Live, names: Sequence[str]) -> Iterator[str]:
        arns = list(paginate(self.ecs, "list_services", cluster=live.arn, maxResults=100))
        for batch in chunks(arns, 10):
            for service in self.ecs.describe_services(cluster=live.arn, services=list(batch))["services"]:
                if any(item["capacityProvider"] in names for item in service.get("capacityProviderStrategy", [])):
                    yield f"service {service['serviceName']}"


def _with_loss_of_keys(change: Change) -> Change:
    if not (isinstance(change.live, Model) and isinstance(change.desired, Model)):
        return change
    names = [name for name in change.live if name.endswith(("kms_key", "encryption_enabled"))]
    if not (lost := [name for name in names if change.live[name] and change.live[name] != change.desired[name]]):
        return change

    def declared_part(declaration: EcsClusterModel) -> list[object]:
        return [declaration[change.field][name] for name in lost]

    return replace(
        change, loss=Loss(LossType.REMOVES_SAFEGUARD, f"its {' and '.join(lost)}", declared_part=declared_part)
    )


def _without_idle_configuration(request: api.Request, *models: EcsClusterModel) -> api.Request:
    """ECS would keep the spelt-out defaults, which a cluster made any other way does not show."""
    if not any(model.has_configuration for model in models):
        del request["configuration"]
    return request


def _live(cluster: Mapping[str, Any]) -> Live:
    state, attachments = cluster["status"], cluster.get("attachmentsStatus")
    phase = _PHASES.get(state, Phase.SETTLING)
    unsettled = phase is Phase.STEADY and attachments in ("UPDATE_IN_PROGRESS", "UPDATE_FAILED")
    return Live(
        id=cluster["clusterArn"],
        arn=cluster["clusterArn"],
        name=cluster["clusterName"],
        state=state,
        phase=Phase.SETTLING if unsettled and attachments == "UPDATE_IN_PROGRESS" else phase,
        tags=TAG_LIST.from_api(cluster.get("tags", [])),
        described=cluster,
        reason=f"attachments {attachments}" if unsettled else "",
    )
