"""The ECS operations on container instances."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, pick
from cdk_settle_testing.ecs.state import (
    INSTANCE,
    TASK,
    active_cluster_of,
    cluster_of,
    describe,
    invalid,
    listed_members,
    listing,
    member_arn,
    members,
    operation,
    requested_tags,
    shown,
    timings,
)
from cdk_settle_testing.ecs.tasks import cut_short


@operation
def register_container_instance(account: Account, request: Doc) -> Doc:
    cluster = active_cluster_of(account, request)
    arn = member_arn(account, "container-instance", cluster, account.uuid().replace("-", ""))
    doc = {
        "containerInstanceArn": arn,
        "ec2InstanceId": f"i-{account.token(17, '0123456789abcdef')}",
        "agentConnected": True,
        "registeredAt": account.timestamp(),
        "_cluster": cluster.key,
        "_tags": requested_tags(request),
        **pick(request, "attributes", "versionInfo"),
    }
    account.enter(account.add(INSTANCE, arn, doc), "ACTIVE")
    return {"containerInstance": shown(doc)}


@operation
def deregister_container_instance(account: Account, request: Doc) -> Doc:
    cluster = cluster_of(account, request)
    instance = account.tables[INSTANCE].get(
        member_arn(account, "container-instance", cluster, request["containerInstance"])
    )
    if instance is None or instance["status"] == "INACTIVE":
        raise invalid("The referenced container instance was not found or is not active.")
    tasks = [
        task for task in members(account, TASK, cluster.key) if task.doc.get("containerInstanceArn") == instance.key
    ]
    if tasks and not request.get("force"):
        raise invalid("The specified instance has tasks running. Stop them, or deregister the instance with force.")
    for task in tasks:
        cut_short(account, task, "Container instance deregistration forced by user")
    account.write(instance)["agentConnected"] = False
    account.bury(instance, "INACTIVE", timings(account).ecs_tombstone)
    return {"containerInstance": shown(instance.doc)}


@operation
def describe_container_instances(account: Account, request: Doc) -> Doc:
    cluster = cluster_of(account, request, tombstone=True)
    arns = [member_arn(account, "container-instance", cluster, name) for name in request["containerInstances"]]
    found, failures = describe(account, INSTANCE, arns, 100)
    return {"containerInstances": [shown(doc, request) for doc in found], "failures": failures}


@operation
def list_container_instances(account: Account, request: Doc) -> Doc:
    status = request.get("status", "ACTIVE")
    arns = [
        doc["containerInstanceArn"] for doc in listed_members(account, INSTANCE, request) if doc["status"] == status
    ]
    return listing("containerInstanceArns", arns, request)
