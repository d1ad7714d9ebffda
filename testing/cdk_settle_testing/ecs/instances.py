"""The ECS operations on container instances."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, pick_keys
from cdk_settle_testing.ecs.state import (
    INSTANCE,
    TASK,
    active_cluster_of,
    active_members,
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
from cdk_settle_testing.ecs.tasks import stop_and_record_loss


@operation
def register_container_instance(account: Account, request: JsonDict) -> JsonDict:
    cluster = active_cluster_of(account, request)
    arn = member_arn(account, "container-instance", cluster, account.uuid().replace("-", ""))
    doc = {
        "containerInstanceArn": arn,
        "ec2InstanceId": f"i-{account.random_string(17, '0123456789abcdef')}",
        "agentConnected": True,
        "registeredAt": account.timestamp(),
        "_cluster": cluster.key,
        "_tags": requested_tags(request),
        **pick_keys(request, "attributes", "versionInfo"),
    }
    account.set_status(account.add_record(INSTANCE, arn, doc), "ACTIVE")
    return {"containerInstance": as_response(doc)}


@operation
def deregister_container_instance(account: Account, request: JsonDict) -> JsonDict:
    cluster = cluster_of(account, request)
    instance = account.tables[INSTANCE].get(
        member_arn(account, "container-instance", cluster, request["containerInstance"])
    )
    if instance is None or instance["status"] == "INACTIVE":
        raise invalid_parameter("The referenced container instance was not found or is not active.")
    tasks = [
        task
        for task in active_members(account, TASK, cluster.key)
        if task.doc.get("containerInstanceArn") == instance.key
    ]
    if tasks and not request.get("force"):
        raise invalid_parameter(
            "The specified instance has tasks running. Stop them, or deregister the instance with force."
        )
    for task in tasks:
        stop_and_record_loss(account, task, "Container instance deregistration forced by user")
    account.edit_record(instance)["agentConnected"] = False
    account.mark_deleted(instance, "INACTIVE", timings(account).ecs_deleted_retention)
    return {"containerInstance": as_response(instance.doc)}


@operation
def describe_container_instances(account: Account, request: JsonDict) -> JsonDict:
    cluster = cluster_of(account, request, allow_inactive=True)
    arns = [member_arn(account, "container-instance", cluster, name) for name in request["containerInstances"]]
    found, failures = describe(account, INSTANCE, arns, 100)
    return {"containerInstances": [as_response(doc, request) for doc in found], "failures": failures}


@operation
def list_container_instances(account: Account, request: JsonDict) -> JsonDict:
    status = request.get("status", "ACTIVE")
    arns = [
        doc["containerInstanceArn"] for doc in listed_members(account, INSTANCE, request) if doc["status"] == status
    ]
    return list_page("containerInstanceArns", arns, request)
