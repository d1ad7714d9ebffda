"""The lifecycle of an ECS cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from ..engine.aws import chunks, describe_error, every, given, ignoring, matches
from ..engine.changes import HEALTH, Change, about, compare
from ..engine.kind import Kind, Live, Passing, Phase
from ..engine.markers import Tags
from ..engine.outcomes import Refused, TryLater, Wait
from ..engine.schema import Values, is_known
from ..engine.wording import some_of
from . import settings
from .drain import drain
from .spec import SPEC

if TYPE_CHECKING:
    from mypy_boto3_ecs import ECSClient

_PHASES = {
    "ACTIVE": Phase.STEADY,
    "FAILED": Phase.FAILED,
    "DEPROVISIONING": Phase.GOING,
    "INACTIVE": Phase.GONE,
}
_SETTINGS = ("container_insights", "execute_command_configuration", "managed_storage_configuration")
_CAPACITY = ("capacity_providers", "default_capacity_provider_strategy")
_NAMESPACE = "service_connect_namespace"


class EcsClusterKind(Kind):
    spec = SPEC
    poll_seconds = 1
    read_lag = 10
    passing = (
        # In a new account, the first call makes the role that it then cannot assume.
        Passing(r"Unable to assume the service linked role", 180, "Check that AWSServiceRoleForECS can be created."),
        Passing(r"^UpdateInProgressException"),
        # A deleted service drains for as long as its load balancer says, and holds its provider meanwhile.
        Passing(r"^ClusterContains(Services|Tasks)Exception|^ResourceInUseException"),
        # These two leave at once when told to, so what stays is something that we cannot remove.
        Passing(
            r"^ClusterContainsContainerInstancesException",
            120,
            "Stop the instances that keep registering with the cluster, then try again.",
        ),
        Passing(
            r"^ClusterContainsCapacityProviderException|Cluster Scoped Capacity Providers are attached",
            120,
            "Delete the capacity providers that belong to the cluster, then try again.",
        ),
        Passing(r"^ClusterNotFoundException", 60, "Something else deleted the cluster; try again."),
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
        arns = list(every(self.ecs.list_clusters, "clusterArns", maxResults=100))
        return [live for live in self.describe(arns) if live.exists]

    def created_with(self, live: Live) -> Values:
        return {}  # Only the name is fixed.

    def attributes(self, live: Live) -> Mapping[str, str]:
        return {"ClusterName": live.name, "ClusterArn": live.arn}

    def diff(self, live: Live) -> Iterator[Change]:
        expected = self.desired["name_known_to_instances"]
        if expected not in (None, live.name):
            fix = f"the instances of a capacity provider must know its name at synth. Set cluster_name={live.name!r}."
            yield Change("cluster_name", live.name, expected, refusal=fix)
        if live.described.get("attachmentsStatus") == "UPDATE_FAILED":
            yield Change(HEALTH, "UPDATE_FAILED", "UPDATE_COMPLETE")
        current = settings.read(live.described)
        try:
            namespace = self._namespace_arn
        except Refused:
            if not self.run.memo.rolling_back:
                raise
            # The update failed for the same reason, and a rollback that fails too would wedge the stack.
            namespace = current[_NAMESPACE]
        desired = settings.comparable(
            {**self.desired, _NAMESPACE: namespace, "capacity_providers": self._providers_for(live)}
        )
        yield from compare(settings.comparable(current), desired, (*_SETTINGS, *_CAPACITY, _NAMESPACE))

    def new_name(self) -> str:
        return self.desired["name_known_to_instances"] or super().new_name()

    def create(self, name: str, tags: Tags) -> str:
        created = self.ecs.create_cluster(
            clusterName=name,
            settings=settings.insights(self.desired),
            tags=[{"key": key, "value": value} for key, value in tags.items()],
            **given(
                configuration=settings.configuration(self.desired, settings.read({})),
                capacityProviders=self.desired["capacity_providers"],
                defaultCapacityProviderStrategy=settings.strategy(self.desired),
                serviceConnectDefaults=given(namespace=self._namespace_arn),
            ),
        )
        return created["cluster"]["clusterArn"]

    def sync(self, live: Live, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        if covered := about(changes, *_SETTINGS, _NAMESPACE):
            self.ecs.update_cluster(
                cluster=live.arn,
                # Always the settings: a configuration sent alone has switched Container Insights off.
                settings=settings.insights(self.desired),
                **given(
                    configuration=settings.configuration(self.desired, settings.read(live.described)),
                    serviceConnectDefaults=about(changes, _NAMESPACE) and {"namespace": self._namespace_arn or ""},
                ),
            )
            yield covered
        elif covered := about(changes, *_CAPACITY, HEALTH):
            self._put_capacity(live)
            yield covered

    def tag(self, live: Live, tags: Tags) -> None:
        self.ecs.tag_resource(resourceArn=live.arn, tags=[{"key": key, "value": value} for key, value in tags.items()])

    def untag(self, live: Live, keys: Sequence[str]) -> None:
        self.ecs.untag_resource(resourceArn=live.arn, tagKeys=list(keys))

    def delete(self, live: Live) -> Wait:
        if live.phase is Phase.SETTLING or self.run.recently("delete", self.read_lag):
            return Wait(str(live))
        if waiting := drain(self.run, self.ecs, live):
            return waiting
        if live.described.get("capacityProviders") and live.phase is Phase.STEADY:
            if not self.run.recently("detach", self.read_lag):
                self.ecs.put_cluster_capacity_providers(
                    cluster=live.arn, capacityProviders=[], defaultCapacityProviderStrategy=[]
                )
                self.run.record("detach")
            return Wait(f"detaching the capacity providers of {live.name}")
        with ignoring("^ClusterNotFoundException"):
            self.ecs.delete_cluster(cluster=live.arn)
        self.run.record("delete")
        return Wait(f"deleting {live.name}")

    @cached_property
    def _namespace_arn(self) -> Any:
        """ECS reads a name back as an ARN, and for an unknown name makes a namespace that it never deletes."""
        namespace = self.desired[_NAMESPACE]
        if namespace is None or not is_known(namespace) or namespace.startswith("arn:"):
            return namespace
        known = every(self.run.aws.client("servicediscovery").list_namespaces, "Namespaces", "NextToken")
        arns = [found["Arn"] for found in known if found["Name"] == namespace]
        if len(arns) != 1:
            found = f"{len(arns)} Cloud Map namespaces have" if arns else "no Cloud Map namespace has"
            raise Refused(
                f"{_NAMESPACE} is {namespace!r}, but {found} that name. Pass the namespace_arn of one that exists, "
                "or make one with default_cloud_map_namespace."
            )
        return arns[0]

    def _providers_for(self, live: Live) -> Any:
        """A rollback keeps providers that are in use: CloudFormation deletes the services that use them only later."""
        declared = self.desired["capacity_providers"]
        if not self.run.count("providers in use"):
            return declared
        return sorted({*declared, *live.described.get("capacityProviders", [])})

    def _put_capacity(self, live: Live) -> None:
        providers = self._providers_for(live)
        try:
            # This call replaces both lists, so they are managed as a pair.
            self.ecs.put_cluster_capacity_providers(
                cluster=live.arn,
                capacityProviders=providers,
                defaultCapacityProviderStrategy=settings.strategy(self.desired),
            )
        except ClientError as error:
            if not matches(error, "^ResourceInUseException"):
                raise
            if self.run.memo.rolling_back:
                self.run.record("providers in use")
                raise TryLater(f"{describe_error(error)}; keeping the providers of {live.name}") from None
            dropped = sorted(set(live.described.get("capacityProviders", [])) - set(providers))
            users = some_of(list(self._services_using(live, dropped))) or "tasks, or services that are draining"
            raise Refused(
                f"{describe_error(error)}. {', '.join(dropped)} cannot leave {live.name} while in use by {users}. "
                "Move them to another provider in one deploy, and remove it in the next."
            ) from None

    def _services_using(self, live: Live, providers: Sequence[str]) -> Iterator[str]:
        arns = list(every(self.ecs.list_services, "serviceArns", cluster=live.arn, maxResults=100))
        for batch in chunks(arns, 10):
            for service in self.ecs.describe_services(cluster=live.arn, services=list(batch))["services"]:
                if any(item["capacityProvider"] in providers for item in service.get("capacityProviderStrategy", [])):
                    yield f"service {service['serviceName']}"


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
        tags={tag["key"]: tag.get("value", "") for tag in cluster.get("tags", [])},
        described=cluster,
        reason=f"attachments {attachments}" if unsettled else "",
    )
