"""Capacity providers, and the rules for strategies that name them."""

from strict_cloud.ecs.state import CLUSTER, INVALID, PROVIDER, invalid, last_part, operation, requested_tags, shown
from strict_cloud.errors import AwsError
from strict_cloud.paging import page
from strict_cloud.records import Doc, Record
from strict_cloud.world import World

BUILT_IN = ("FARGATE", "FARGATE_SPOT")


@operation
def create_capacity_provider(world: World, request: Doc) -> Doc:
    name = request["name"]
    if name.lower().startswith(("aws", "ecs", "fargate")):
        raise AwsError(
            "ClientException", 'The capacity provider name can\'t be prefixed with "aws", "ecs", or "fargate".'
        )
    if "autoScalingGroupProvider" not in request:
        raise AwsError("ClientException", "The capacity provider must have an Auto Scaling group provider.")
    if _active(world, name):
        raise AwsError("ClientException", "The specified capacity provider already exists.")
    tags, arn = requested_tags(request), _arn(world, name)
    doc = {**request, "capacityProviderArn": arn, "type": "EC2_AUTOSCALING", "_tags": tags}
    world.enter(world.add(PROVIDER, arn, doc, name), "ACTIVE")
    return {"capacityProvider": shown(doc)}


@operation
def update_capacity_provider(world: World, request: Doc) -> Doc:
    doc = world.write(_existing(world, request["name"]))
    doc["autoScalingGroupProvider"].update(request.get("autoScalingGroupProvider", {}))
    doc["updateStatus"] = "UPDATE_COMPLETE"
    return {"capacityProvider": shown(doc)}


@operation
def describe_capacity_providers(world: World, request: Doc) -> Doc:
    known = {doc["name"]: doc for doc in world.read_all(PROVIDER)}
    for name in BUILT_IN:
        known[name] = {"capacityProviderArn": _arn(world, name), "name": name, "status": "ACTIVE", "_tags": {}}
    names = [last_part(name) for name in request.get("capacityProviders", ())]
    names = names or [name for name, doc in known.items() if doc["status"] == "ACTIVE"]
    found = [shown(known[name], request) for name in names if name in known]
    failures = [{"arn": _arn(world, name), "reason": "MISSING"} for name in names if name not in known]
    return {**page("capacityProviders", found, request, error=INVALID, size=10), "failures": failures}


@operation
def delete_capacity_provider(world: World, request: Doc) -> Doc:
    provider = _existing(world, request["capacityProvider"])
    if _clusters_with(world, provider["name"]):
        raise invalid("The capacity provider cannot be deleted because it is associated with a cluster.")
    world.write(provider)["updateStatus"] = "DELETE_COMPLETE"
    world.bury(provider, "INACTIVE", world.timings.ecs_tombstone)
    return {"capacityProvider": shown(provider.doc)}


def check_providers(world: World, names: list[str], cluster_arn: str) -> None:
    for name in names:
        if name in BUILT_IN:
            continue
        if not _active(world, name):
            raise invalid(f"The specified capacity provider '{name}' is not in an ACTIVE state or does not exist.")
        if _clusters_with(world, name) - {cluster_arn}:
            raise invalid(f"The specified capacity provider '{name}' is already associated with another cluster.")


def check_strategy(strategy: list[Doc], attached: list[str]) -> None:
    names = [item["capacityProvider"] for item in strategy]
    if set(names) - set(attached):
        raise invalid(
            "The specified capacity provider strategy cannot contain a capacity provider that is not associated with "
            "the cluster. Associate the capacity provider with the cluster or specify a valid capacity provider and "
            "try again."
        )
    if len(set(names)) < len(names):
        raise invalid("The specified capacity provider strategy contains duplicate capacity providers.")
    if len({name in BUILT_IN for name in names}) > 1:
        raise invalid("A capacity provider strategy cannot mix Fargate and Auto Scaling group capacity providers.")
    if sum(bool(item.get("base")) for item in strategy) > 1:
        raise invalid("Only one capacity provider in a capacity provider strategy can have a base defined.")
    if any(not 0 <= item.get("weight", 0) <= 1000 or not 0 <= item.get("base", 0) <= 100_000 for item in strategy):
        raise invalid("A weight must be between 0 and 1000, and a base between 0 and 100000.")


def full_strategy(strategy: list[Doc]) -> list[Doc]:
    return [{"weight": 0, "base": 0, **item} for item in strategy]


def placement(cluster: Record, request: Doc) -> Doc:
    """The launch type or strategy of a new service or task. A launch type bypasses the cluster's default strategy."""
    strategy = request.pop("capacityProviderStrategy", None)
    if strategy and "launchType" in request:
        raise invalid("Specifying both a launch type and capacity provider strategy is not supported.")
    if "launchType" not in request and (strategy := strategy or cluster["defaultCapacityProviderStrategy"]):
        check_strategy(strategy, cluster["capacityProviders"])
        return {"capacityProviderStrategy": full_strategy(strategy)}
    return {"launchType": request.get("launchType", "EC2")}


def _arn(world: World, name: str) -> str:
    return world.arn("ecs", f"capacity-provider/{last_part(name)}")


def _active(world: World, name: str) -> Record | None:
    record = world.tables[PROVIDER].get(_arn(world, name))
    return record if record and record["status"] == "ACTIVE" else None


def _existing(world: World, name: str) -> Record:
    if record := _active(world, name):
        return record
    raise AwsError("ClientException", "The specified capacity provider does not exist.")


def _clusters_with(world: World, name: str) -> set[str]:
    return {arn for arn, cluster in world.tables[CLUSTER].items() if name in cluster["capacityProviders"]}
