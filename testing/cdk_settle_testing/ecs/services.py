"""The ECS operations on services. A service counts tasks but starts none, so ListTasks shows only those of RunTask."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.losses import CLOUDFORMATION_PRINCIPAL
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, pick_keys
from cdk_settle_testing.ecs.providers import (
    launch_type_or_provider_strategy,
    validate_capacity_provider_strategy,
    with_default_weight_and_base,
)
from cdk_settle_testing.ecs.state import (
    SERVICE_TABLE,
    arn_within_cluster,
    describe_resources_by_arn,
    ecs_timings,
    invalid_parameter_error,
    list_resources_in_cluster,
    operation,
    paginated_list_response,
    pop_tags_from_request,
    require_active_cluster,
    require_cluster_named_in_request,
    resource_as_api_response,
)
from cdk_settle_testing.ecs.task_definitions import require_active_task_definition
from cdk_settle_testing.errors import AwsError

# DescribeServices shows these keys on an ECS service's deployment, and not on the service itself.
_FIELDS_ONLY_ON_SERVICE_DEPLOYMENT = ("serviceConnectConfiguration", "volumeConfigurations", "vpcLatticeConfigurations")
_FIELDS_OMITTED_FROM_SERVICE_DESCRIPTION = (
    *_FIELDS_ONLY_ON_SERVICE_DEPLOYMENT,
    "cluster",
    "service",
    "clientToken",
    "role",
    "forceNewDeployment",
    "monitoring",
)
_FIELDS_ON_SERVICE_AND_DEPLOYMENT = (
    "taskDefinition",
    "desiredCount",
    "runningCount",
    "pendingCount",
    "networkConfiguration",
    "launchType",
)


@operation
def create_service(account: Account, request: JsonDict) -> JsonDict:
    cluster = require_active_cluster(account, request)
    arn = arn_within_cluster(account, "service", cluster, request["serviceName"])
    existing = account.tables[SERVICE_TABLE].get(arn)
    if existing and existing["status"] == "DRAINING":
        raise invalid_parameter_error("Unable to Start a service that is still Draining.")
    if existing and existing["status"] == "ACTIVE":
        raise invalid_parameter_error("Creation of service was not idempotent.")
    if "taskDefinition" not in request:
        raise invalid_parameter_error("TaskDefinition can not be blank.")
    request["taskDefinition"] = require_active_task_definition(account, request["taskDefinition"]).key
    _require_service_connect_namespace(cluster, request)
    tags, launch_settings = pop_tags_from_request(request), launch_type_or_provider_strategy(cluster, request)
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
    service = account.add_record(SERVICE_TABLE, arn, doc, request["serviceName"])
    account.set_status(service, "ACTIVE")
    _start_service_deployment(account, service)
    return {"service": _service_description(doc)}


@operation
def update_service(account: Account, request: JsonDict) -> JsonDict:
    cluster, service = _require_cluster_and_service(account, request)
    if service["status"] != "ACTIVE":
        raise AwsError("ServiceNotActiveException", "Service was not ACTIVE.")
    if "desiredCount" in request and service["schedulingStrategy"] == "DAEMON":
        raise invalid_parameter_error("The daemon scheduling strategy does not support a desired count for services.")
    if "taskDefinition" in request:
        request["taskDefinition"] = require_active_task_definition(account, request["taskDefinition"]).key
    _require_service_connect_namespace(cluster, request)
    if "capacityProviderStrategy" in request:
        strategy = request["capacityProviderStrategy"] or cluster["defaultCapacityProviderStrategy"]
        validate_capacity_provider_strategy(strategy, cluster["capacityProviders"])
        request["capacityProviderStrategy"] = with_default_weight_and_base(strategy) or None
        request["launchType"] = None if strategy else service.doc.get("launchType", "EC2")
    account.edit_record(service).update(request)
    _start_service_deployment(account, service)
    return {"service": _service_description(service.doc)}


@operation
def delete_service(account: Account, request: JsonDict) -> JsonDict:
    _, service = _require_cluster_and_service(account, request)
    if service["status"] == "ACTIVE":
        if service["desiredCount"] and service["schedulingStrategy"] == "REPLICA" and not request.get("force"):
            raise invalid_parameter_error("The service cannot be stopped while it is scaled above 0.")

        def drained() -> None:
            service.doc.update(runningCount=0, pendingCount=0)
            account.mark_deleted(service, "INACTIVE", ecs_timings(account).ecs_deleted_retention)

        account.record_lost_running_work(
            "service",
            service["serviceName"],
            "it was deleted",
            is_stack_owned=account.caller == CLOUDFORMATION_PRINCIPAL,
        )
        account.edit_record(service)["desiredCount"] = 0
        account.set_status(service, "DRAINING")
        account.schedule_state_transition(service, ecs_timings(account).ecs_service_draining, drained)
    return {"service": _service_description(service.doc)}


@operation
def describe_services(account: Account, request: JsonDict) -> JsonDict:
    cluster = require_cluster_named_in_request(account, request, allow_inactive=True)
    arns = [arn_within_cluster(account, "service", cluster, name) for name in request["services"]]
    found, failures = describe_resources_by_arn(account, SERVICE_TABLE, arns, 10)
    return {"services": [_service_description(doc, request) for doc in found], "failures": failures}


@operation
def list_services(account: Account, request: JsonDict) -> JsonDict:
    wanted = {"status": "ACTIVE", **pick_keys(request, "launchType", "schedulingStrategy")}
    arns = [
        doc["serviceArn"]
        for doc in list_resources_in_cluster(account, SERVICE_TABLE, request)
        if wanted.items() <= doc.items()
    ]
    return paginated_list_response("serviceArns", arns, request, size=10)


def _require_cluster_and_service(account: Account, request: JsonDict) -> tuple[ResourceRecord, ResourceRecord]:
    cluster = require_cluster_named_in_request(account, request)
    service = account.tables[SERVICE_TABLE].get(arn_within_cluster(account, "service", cluster, request["service"]))
    if service is None:
        raise AwsError("ServiceNotFoundException", "Service not found.")
    return cluster, service


def _require_service_connect_namespace(cluster: ResourceRecord, request: JsonDict) -> None:
    connect = request.get("serviceConnectConfiguration", {})
    if connect.get("enabled") and not connect.get("namespace") and not cluster.doc.get("serviceConnectDefaults"):
        raise invalid_parameter_error(
            "Namespace is missing. Give one in the Service Connect configuration or as the cluster's default."
        )


def _start_service_deployment(account: Account, service: ResourceRecord) -> None:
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
    account.schedule_state_transition(service, ecs_timings(account).ecs_task_starting, rolled_out)


def _service_description(doc: JsonDict, request: JsonDict | None = None) -> JsonDict:
    deployment = {
        **doc["_deployment"],
        **pick_keys(
            doc, *_FIELDS_ONLY_ON_SERVICE_DEPLOYMENT, *_FIELDS_ON_SERVICE_AND_DEPLOYMENT, "capacityProviderStrategy"
        ),
    }
    view = {
        key: value
        for key, value in resource_as_api_response(doc, request).items()
        if key not in _FIELDS_OMITTED_FROM_SERVICE_DESCRIPTION
    }
    return {**view, "deployments": [] if doc["status"] == "INACTIVE" else [deployment]}
