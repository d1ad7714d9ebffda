"""The ECS operations on services. A service counts tasks but starts none, so ListTasks shows only those of RunTask."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.losses import CLOUDFORMATION_PRINCIPAL
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, pick_keys
from cdk_settle_testing.ecs.providers import check_strategy, launch_type_or_strategy, strategy_with_defaults
from cdk_settle_testing.ecs.state import (
    SERVICE,
    active_cluster_of,
    as_response,
    cluster_of,
    describe,
    invalid_parameter,
    list_page,
    listed_members,
    member_arn,
    operation,
    requested_tags,
    timings,
)
from cdk_settle_testing.ecs.task_definitions import active_definition
from cdk_settle_testing.errors import AwsError

# DescribeServices shows these keys on the deployment, and not on the service.
_DEPLOYMENT_ONLY = ("serviceConnectConfiguration", "volumeConfigurations", "vpcLatticeConfigurations")
_NOT_ON_SERVICE = (*_DEPLOYMENT_ONLY, "cluster", "service", "clientToken", "role", "forceNewDeployment", "monitoring")
_ON_SERVICE_AND_DEPLOYMENT = (
    "taskDefinition",
    "desiredCount",
    "runningCount",
    "pendingCount",
    "networkConfiguration",
    "launchType",
)


@operation
def create_service(account: Account, request: JsonDict) -> JsonDict:
    cluster = active_cluster_of(account, request)
    arn = member_arn(account, "service", cluster, request["serviceName"])
    existing = account.tables[SERVICE].get(arn)
    if existing and existing["status"] == "DRAINING":
        raise invalid_parameter("Unable to Start a service that is still Draining.")
    if existing and existing["status"] == "ACTIVE":
        raise invalid_parameter("Creation of service was not idempotent.")
    if "taskDefinition" not in request:
        raise invalid_parameter("TaskDefinition can not be blank.")
    request["taskDefinition"] = active_definition(account, request["taskDefinition"]).key
    _check_namespace(cluster, request)
    tags, launch_settings = requested_tags(request), launch_type_or_strategy(cluster, request)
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
        **launch_settings,
    }
    service = account.add_record(SERVICE, arn, doc, request["serviceName"])
    account.set_status(service, "ACTIVE")
    _start_deployment(account, service)
    return {"service": _description(doc)}


@operation
def update_service(account: Account, request: JsonDict) -> JsonDict:
    cluster, service = _service_of(account, request)
    if service["status"] != "ACTIVE":
        raise AwsError("ServiceNotActiveException", "Service was not ACTIVE.")
    if "desiredCount" in request and service["schedulingStrategy"] == "DAEMON":
        raise invalid_parameter("The daemon scheduling strategy does not support a desired count for services.")
    if "taskDefinition" in request:
        request["taskDefinition"] = active_definition(account, request["taskDefinition"]).key
    _check_namespace(cluster, request)
    if "capacityProviderStrategy" in request:
        strategy = request["capacityProviderStrategy"] or cluster["defaultCapacityProviderStrategy"]
        check_strategy(strategy, cluster["capacityProviders"])
        request["capacityProviderStrategy"] = strategy_with_defaults(strategy) or None
        request["launchType"] = None if strategy else service.doc.get("launchType", "EC2")
    account.edit_record(service).update(request)
    _start_deployment(account, service)
    return {"service": _description(service.doc)}


@operation
def delete_service(account: Account, request: JsonDict) -> JsonDict:
    _, service = _service_of(account, request)
    if service["status"] == "ACTIVE":
        if service["desiredCount"] and service["schedulingStrategy"] == "REPLICA" and not request.get("force"):
            raise invalid_parameter("The service cannot be stopped while it is scaled above 0.")

        def drained() -> None:
            service.doc.update(runningCount=0, pendingCount=0)
            account.mark_deleted(service, "INACTIVE", timings(account).ecs_deleted_retention)

        account.record_lost_resource(
            "service",
            service["serviceName"],
            "it was deleted",
            is_stack_owned=account.caller == CLOUDFORMATION_PRINCIPAL,
        )
        account.edit_record(service)["desiredCount"] = 0
        account.set_status(service, "DRAINING")
        account.schedule_transition(service, timings(account).ecs_service_draining, drained)
    return {"service": _description(service.doc)}


@operation
def describe_services(account: Account, request: JsonDict) -> JsonDict:
    cluster = cluster_of(account, request, allow_inactive=True)
    arns = [member_arn(account, "service", cluster, name) for name in request["services"]]
    found, failures = describe(account, SERVICE, arns, 10)
    return {"services": [_description(doc, request) for doc in found], "failures": failures}


@operation
def list_services(account: Account, request: JsonDict) -> JsonDict:
    wanted = {"status": "ACTIVE", **pick_keys(request, "launchType", "schedulingStrategy")}
    arns = [doc["serviceArn"] for doc in listed_members(account, SERVICE, request) if wanted.items() <= doc.items()]
    return list_page("serviceArns", arns, request, size=10)


def _service_of(account: Account, request: JsonDict) -> tuple[ResourceRecord, ResourceRecord]:
    cluster = cluster_of(account, request)
    service = account.tables[SERVICE].get(member_arn(account, "service", cluster, request["service"]))
    if service is None:
        raise AwsError("ServiceNotFoundException", "Service not found.")
    return cluster, service


def _check_namespace(cluster: ResourceRecord, request: JsonDict) -> None:
    connect = request.get("serviceConnectConfiguration", {})
    if connect.get("enabled") and not connect.get("namespace") and not cluster.doc.get("serviceConnectDefaults"):
        raise invalid_parameter(
            "Namespace is missing. Give one in the Service Connect configuration or as the cluster's default."
        )


def _start_deployment(account: Account, service: ResourceRecord) -> None:
    def rolled_out() -> None:
        if service["_deployment"]["id"] == deployment["id"]:
            service.doc.update(runningCount=service["desiredCount"], pendingCount=0)
            service["_deployment"]["rolloutState"] = "COMPLETED"

    deployment: JsonDict = {
        "id": f"ecs-svc/{account.random_string(19, '0123456789')}",
        "status": "PRIMARY",
        "failedTasks": 0,
    }
    deployment.update(rolloutState="IN_PROGRESS", createdAt=account.timestamp(), updatedAt=account.timestamp())
    service.doc.update(_deployment=deployment, pendingCount=max(0, service["desiredCount"] - service["runningCount"]))
    account.schedule_transition(service, timings(account).ecs_task_starting, rolled_out)


def _description(doc: JsonDict, request: JsonDict | None = None) -> JsonDict:
    deployment = {
        **doc["_deployment"],
        **pick_keys(doc, *_DEPLOYMENT_ONLY, *_ON_SERVICE_AND_DEPLOYMENT, "capacityProviderStrategy"),
    }
    view = {key: value for key, value in as_response(doc, request).items() if key not in _NOT_ON_SERVICE}
    return {**view, "deployments": [] if doc["status"] == "INACTIVE" else [deployment]}
