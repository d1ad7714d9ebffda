"""The ECS operations on services. A service counts tasks but starts none, so ListTasks shows only those of RunTask."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.losses import CLOUDFORMATION
from cdk_settle_testing.core.records import Doc, Record, pick
from cdk_settle_testing.ecs.providers import check_strategy, full_strategy, placement
from cdk_settle_testing.ecs.state import (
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
    timings,
)
from cdk_settle_testing.ecs.task_definitions import active_definition
from cdk_settle_testing.errors import AwsError

# DescribeServices shows these keys on the deployment, and not on the service.
_DEPLOYMENT_ONLY = ("serviceConnectConfiguration", "volumeConfigurations", "vpcLatticeConfigurations")
_NOT_SHOWN = (*_DEPLOYMENT_ONLY, "cluster", "service", "clientToken", "role", "forceNewDeployment", "monitoring")
_ON_BOTH = ("taskDefinition", "desiredCount", "runningCount", "pendingCount", "networkConfiguration", "launchType")


@operation
def create_service(account: Account, request: Doc) -> Doc:
    cluster = active_cluster_of(account, request)
    arn = member_arn(account, "service", cluster, request["serviceName"])
    existing = account.tables[SERVICE].get(arn)
    if existing and existing["status"] == "DRAINING":
        raise invalid("Unable to Start a service that is still Draining.")
    if existing and existing["status"] == "ACTIVE":
        raise invalid("Creation of service was not idempotent.")
    if "taskDefinition" not in request:
        raise invalid("TaskDefinition can not be blank.")
    request["taskDefinition"] = active_definition(account, request["taskDefinition"]).key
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
        "createdAt": account.timestamp(),
        "_cluster": cluster.key,
        "_tags": tags,
        **request,
        **where,
    }
    service = account.add(SERVICE, arn, doc, request["serviceName"])
    account.enter(service, "ACTIVE")
    _deploy(account, service)
    return {"service": _view(doc)}


@operation
def update_service(account: Account, request: Doc) -> Doc:
    cluster, service = _service_of(account, request)
    if service["status"] != "ACTIVE":
        raise AwsError("ServiceNotActiveException", "Service was not ACTIVE.")
    if "desiredCount" in request and service["schedulingStrategy"] == "DAEMON":
        raise invalid("The daemon scheduling strategy does not support a desired count for services.")
    if "taskDefinition" in request:
        request["taskDefinition"] = active_definition(account, request["taskDefinition"]).key
    _check_namespace(cluster, request)
    if "capacityProviderStrategy" in request:
        strategy = request["capacityProviderStrategy"] or cluster["defaultCapacityProviderStrategy"]
        check_strategy(strategy, cluster["capacityProviders"])
        request["capacityProviderStrategy"] = full_strategy(strategy) or None
        request["launchType"] = None if strategy else service.doc.get("launchType", "EC2")
    account.write(service).update(request)
    _deploy(account, service)
    return {"service": _view(service.doc)}


@operation
def delete_service(account: Account, request: Doc) -> Doc:
    _, service = _service_of(account, request)
    if service["status"] == "ACTIVE":
        if service["desiredCount"] and service["schedulingStrategy"] == "REPLICA" and not request.get("force"):
            raise invalid("The service cannot be stopped while it is scaled above 0.")

        def drained() -> None:
            service.doc.update(runningCount=0, pendingCount=0)
            account.bury(service, "INACTIVE", timings(account).ecs_tombstone)

        account.lose("service", service["serviceName"], "it was deleted", is_own=account.caller == CLOUDFORMATION)
        account.write(service)["desiredCount"] = 0
        account.enter(service, "DRAINING")
        account.after(service, timings(account).ecs_service_draining, drained)
    return {"service": _view(service.doc)}


@operation
def describe_services(account: Account, request: Doc) -> Doc:
    cluster = cluster_of(account, request, tombstone=True)
    arns = [member_arn(account, "service", cluster, name) for name in request["services"]]
    found, failures = describe(account, SERVICE, arns, 10)
    return {"services": [_view(doc, request) for doc in found], "failures": failures}


@operation
def list_services(account: Account, request: Doc) -> Doc:
    wanted = {"status": "ACTIVE", **pick(request, "launchType", "schedulingStrategy")}
    arns = [doc["serviceArn"] for doc in listed_members(account, SERVICE, request) if wanted.items() <= doc.items()]
    return listing("serviceArns", arns, request, size=10)


def _service_of(account: Account, request: Doc) -> tuple[Record, Record]:
    cluster = cluster_of(account, request)
    service = account.tables[SERVICE].get(member_arn(account, "service", cluster, request["service"]))
    if service is None:
        raise AwsError("ServiceNotFoundException", "Service not found.")
    return cluster, service


def _check_namespace(cluster: Record, request: Doc) -> None:
    connect = request.get("serviceConnectConfiguration", {})
    if connect.get("enabled") and not connect.get("namespace") and not cluster.doc.get("serviceConnectDefaults"):
        raise invalid(
            "Namespace is missing. Give one in the Service Connect configuration or as the cluster's default."
        )


def _deploy(account: Account, service: Record) -> None:
    def rolled_out() -> None:
        if service["_deployment"]["id"] == deployment["id"]:
            service.doc.update(runningCount=service["desiredCount"], pendingCount=0)
            service["_deployment"]["rolloutState"] = "COMPLETED"

    deployment: Doc = {"id": f"ecs-svc/{account.token(19, '0123456789')}", "status": "PRIMARY", "failedTasks": 0}
    deployment.update(rolloutState="IN_PROGRESS", createdAt=account.timestamp(), updatedAt=account.timestamp())
    service.doc.update(_deployment=deployment, pendingCount=max(0, service["desiredCount"] - service["runningCount"]))
    account.after(service, timings(account).ecs_task_starting, rolled_out)


def _view(doc: Doc, request: Doc | None = None) -> Doc:
    deployment = {**doc["_deployment"], **pick(doc, *_DEPLOYMENT_ONLY, *_ON_BOTH, "capacityProviderStrategy")}
    view = {key: value for key, value in shown(doc, request).items() if key not in _NOT_SHOWN}
    return {**view, "deployments": [] if doc["status"] == "INACTIVE" else [deployment]}
