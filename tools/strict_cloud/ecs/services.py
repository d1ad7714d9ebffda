"""ECS services. They count their tasks but start none, so ListTasks shows only what RunTask made."""

from strict_cloud.ecs.providers import check_strategy, full_strategy, placement
from strict_cloud.ecs.state import (
    SERVICE,
    active_cluster_of,
    cluster_of,
    describe,
    invalid,
    listed_members,
    listing,
    member_arn,
    operation,
    requested_tags,
    shown,
)
from strict_cloud.ecs.task_definitions import active_definition
from strict_cloud.errors import AwsError
from strict_cloud.records import Doc, Record, pick
from strict_cloud.world import World

# DescribeServices shows these on the deployment, and not on the service.
_DEPLOYMENT_ONLY = ("serviceConnectConfiguration", "volumeConfigurations", "vpcLatticeConfigurations")
_NOT_SHOWN = (*_DEPLOYMENT_ONLY, "cluster", "service", "clientToken", "role", "forceNewDeployment", "monitoring")
_ON_BOTH = ("taskDefinition", "desiredCount", "runningCount", "pendingCount", "networkConfiguration", "launchType")


@operation
def create_service(world: World, request: Doc) -> Doc:
    cluster = active_cluster_of(world, request)
    arn = member_arn(world, "service", cluster, request["serviceName"])
    existing = world.tables[SERVICE].get(arn)
    if existing and existing["status"] == "DRAINING":
        raise invalid("Unable to Start a service that is still Draining.")
    if existing and existing["status"] == "ACTIVE":
        raise invalid("Creation of service was not idempotent.")
    if "taskDefinition" not in request:
        raise invalid("TaskDefinition can not be blank.")
    request["taskDefinition"] = active_definition(world, request["taskDefinition"]).key
    _check_namespace(cluster, request)
    tags, where = requested_tags(request), placement(cluster, request)
    doc = {
        "serviceArn": arn,
        "clusterArn": cluster.key,
        "desiredCount": 0,
        "runningCount": 0,
        "loadBalancers": [],
        "serviceRegistries": [],
        "events": [],
        "schedulingStrategy": "REPLICA",
        "deploymentController": {"type": "ECS"},
        "deploymentConfiguration": {"maximumPercent": 200, "minimumHealthyPercent": 100},
        "enableECSManagedTags": False,
        "enableExecuteCommand": False,
        "propagateTags": "NONE",
        "roleArn": request.get("role"),
        "createdAt": world.timestamp(),
        "_cluster": cluster.key,
        "_tags": tags,
        **request,
        **where,
    }
    service = world.add(SERVICE, arn, doc, request["serviceName"])
    world.enter(service, "ACTIVE")
    _deploy(world, service)
    return {"service": _view(doc)}


@operation
def update_service(world: World, request: Doc) -> Doc:
    cluster, service = _service_of(world, request)
    if service["status"] != "ACTIVE":
        raise AwsError("ServiceNotActiveException", "Service was not ACTIVE.")
    if "desiredCount" in request and service["schedulingStrategy"] == "DAEMON":
        raise invalid("The daemon scheduling strategy does not support a desired count for services.")
    if "taskDefinition" in request:
        request["taskDefinition"] = active_definition(world, request["taskDefinition"]).key
    _check_namespace(cluster, request)
    if "capacityProviderStrategy" in request:
        strategy = request["capacityProviderStrategy"] or cluster["defaultCapacityProviderStrategy"]
        check_strategy(strategy, cluster["capacityProviders"])
        request["capacityProviderStrategy"] = full_strategy(strategy) or None
        request["launchType"] = None if strategy else service.doc.get("launchType", "EC2")
    world.write(service).update(request)
    _deploy(world, service)
    return {"service": _view(service.doc)}


@operation
def delete_service(world: World, request: Doc) -> Doc:
    _, service = _service_of(world, request)
    if service["status"] == "ACTIVE":
        if service["desiredCount"] and service["schedulingStrategy"] == "REPLICA" and not request.get("force"):
            raise invalid("The service cannot be stopped while it is scaled above 0.")

        def drained() -> None:
            service.doc.update(runningCount=0, pendingCount=0)
            world.bury(service, "INACTIVE", world.timings.ecs_tombstone)

        world.write(service)["desiredCount"] = 0
        world.enter(service, "DRAINING")
        world.after(service, world.timings.ecs_service_draining, drained)
    return {"service": _view(service.doc)}


@operation
def describe_services(world: World, request: Doc) -> Doc:
    cluster = cluster_of(world, request, tombstone=True)
    arns = [member_arn(world, "service", cluster, name) for name in request["services"]]
    found, failures = describe(world, SERVICE, arns, 10)
    return {"services": [_view(doc, request) for doc in found], "failures": failures}


@operation
def list_services(world: World, request: Doc) -> Doc:
    wanted = {"status": "ACTIVE", **pick(request, "launchType", "schedulingStrategy")}
    arns = [doc["serviceArn"] for doc in listed_members(world, SERVICE, request) if wanted.items() <= doc.items()]
    return listing("serviceArns", arns, request, size=10)


def _service_of(world: World, request: Doc) -> tuple[Record, Record]:
    cluster = cluster_of(world, request)
    service = world.tables[SERVICE].get(member_arn(world, "service", cluster, request["service"]))
    if service is None:
        raise AwsError("ServiceNotFoundException", "Service not found.")
    return cluster, service


def _check_namespace(cluster: Record, request: Doc) -> None:
    connect = request.get("serviceConnectConfiguration", {})
    if connect.get("enabled") and not connect.get("namespace") and not cluster.doc.get("serviceConnectDefaults"):
        raise invalid(
            "Namespace is missing. Give one in the Service Connect configuration or as the cluster's default."
        )


def _deploy(world: World, service: Record) -> None:
    def rolled_out() -> None:
        if service["_deployment"]["id"] == deployment["id"]:
            service.doc.update(runningCount=service["desiredCount"], pendingCount=0)
            service["_deployment"]["rolloutState"] = "COMPLETED"

    deployment: Doc = {"id": f"ecs-svc/{world.token(19, '0123456789')}", "status": "PRIMARY", "failedTasks": 0}
    deployment.update(rolloutState="IN_PROGRESS", createdAt=world.timestamp(), updatedAt=world.timestamp())
    service.doc.update(_deployment=deployment, pendingCount=max(0, service["desiredCount"] - service["runningCount"]))
    world.after(service, world.timings.ecs_task_starting, rolled_out)


def _view(doc: Doc, request: Doc | None = None) -> Doc:
    deployment = {**doc["_deployment"], **pick(doc, *_DEPLOYMENT_ONLY, *_ON_BOTH, "capacityProviderStrategy")}
    view = {key: value for key, value in shown(doc, request).items() if key not in _NOT_SHOWN}
    return {**view, "deployments": [] if doc["status"] == "INACTIVE" else [deployment]}
