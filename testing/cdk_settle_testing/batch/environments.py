"""The Batch operations on compute environments."""

from cdk_settle_testing.batch import compute_resources, eks, health, launching, scaling
from cdk_settle_testing.batch.jobs import end_jobs_in, limit_jobs_in, schedule
from cdk_settle_testing.batch.queues import holds
from cdk_settle_testing.batch.state import (
    ENVIRONMENT,
    arn_of,
    assumptions,
    check_choice,
    create,
    described,
    existing,
    is_fargate,
    operation,
    refuse_while_busy,
    refused,
    timings,
)
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, Record, pick
from cdk_settle_testing.ecs import state as ecs
from cdk_settle_testing.ecs.clusters import add_managed_cluster, deactivate


@operation
def create_compute_environment(account: Account, request: Doc) -> Doc:
    check_choice(request, "type", "MANAGED", "UNMANAGED")
    if request.get("state", "ENABLED") != "ENABLED":
        raise refused("Compute Environment must be created in ENABLED state.")
    _check_fields_for(request["type"], request)
    role, on_eks = health.role_arn(account, request.get("serviceRole")), "eksConfiguration" in request
    _check_orchestration(request, on_eks=on_eks)
    if on_eks:
        request["eksConfiguration"] = eks.created(request, linked_role=health.is_linked(role))
    if request["type"] == "UNMANAGED":
        if not request.get("serviceRole"):
            raise refused("ServiceRole is required for an UNMANAGED compute environment.")
    elif "computeResources" in request:
        request["computeResources"] = compute_resources.created(request["computeResources"], on_eks=on_eks)
        launching.check_images_are_offered(account, request["computeResources"])
        launching.check_groups(account, request["computeResources"])
    else:
        raise refused("computeResources must be provided for a MANAGED compute environment.")
    name = request["computeEnvironmentName"]
    doc = {
        **request,
        "computeEnvironmentArn": arn_of(account, ENVIRONMENT, name),
        "state": "ENABLED",
        "serviceRole": role,
        "containerOrchestrationType": "EKS" if on_eks else "ECS",
    }
    reason = health.problem(account, doc)
    environment = create(account, ENVIRONMENT, name, doc)
    doc["uuid"] = environment.key
    if forced := account.take("batch create is invalid"):
        reason = forced if isinstance(forced, str) else health.cannot_assume(doc["serviceRole"])
    account.after(environment, timings(account).batch_creating, lambda: _settle(account, environment, reason))
    return _identity(environment)


@operation
def describe_compute_environments(account: Account, request: Doc) -> Doc:
    return described(account, ENVIRONMENT, "computeEnvironments", request)


@operation
def update_compute_environment(account: Account, request: Doc) -> Doc:
    environment = existing(account, ENVIRONMENT, request.pop("computeEnvironment"))
    change = _checked_change(account, environment, {field: value for field, value in request.items() if value != {}})
    reason = health.problem(account, {**environment.doc, **change})
    refuse_while_busy(environment, "update")
    if environment["status"] == "INVALID" and not change.keys() & {"serviceRole", "computeResources"}:
        # An INVALID environment recovers only after an update of its service role or compute resources.
        reason = reason or environment["statusReason"]
    before, sent = environment.doc.get("computeResources", {}), request.get("computeResources", {})
    account.write(environment).update(change)
    account.enter(environment, "UPDATING")
    if sent.get("minvCpus", before.get("minvCpus", 0)) < before.get("minvCpus", 0):
        scaling.scale_in_later(account, environment)
    finish = _replace_instances if compute_resources.replaces_instances(before, sent) else _settle
    account.after(environment, timings(account).batch_updating, lambda: finish(account, environment, reason))
    return _identity(environment)


@operation
def delete_compute_environment(account: Account, request: Doc) -> Doc:
    environment = existing(account, ENVIRONMENT, request["computeEnvironment"])
    reason = health.role_problem(account, environment["serviceRole"])
    refuse_while_busy(environment, "delete")
    if environment["state"] != "DISABLED":
        raise refused("Cannot delete an enabled compute environment, set the state to DISABLED first.")
    if holds(account, environment["_arn"]):
        raise refused("Cannot delete, found existing JobQueue relationship")
    if is_fargate(environment.doc) and ecs.members(account, ecs.TASK, environment.doc.get("ecsClusterArn", "")):
        reason = reason or "CLIENT_ERROR - The Cluster cannot be deleted while Tasks are active."
    reason = account.take("batch delete is invalid") or reason
    account.write(environment)
    account.enter(environment, "DELETING")
    account.after(environment, timings(account).batch_deleting, lambda: _finish_deleting(account, environment, reason))
    return {}


def invalidate(account: Account, environment: Record, reason: str) -> None:
    environment.doc["statusReason"] = reason
    account.enter(environment, "INVALID")


def _check_fields_for(environment_type: str, request: Doc) -> None:
    foreign = "computeResources" if environment_type == "UNMANAGED" else "unmanagedvCpus"
    if foreign in request:
        raise refused(f"{foreign} is not applicable for {environment_type} compute environments.")


def _check_orchestration(request: Doc, *, on_eks: bool) -> None:
    foreign = "ecsSettings" if on_eks else "eksConfiguration"
    if foreign in request:
        raise refused(f"{foreign} is not applicable for {'EKS' if on_eks else 'ECS'} compute environments.")
    check_choice(request.get("ecsSettings", {}), "containerInsights", "ENABLED", "ENHANCED", "DISABLED")


def _checked_change(account: Account, environment: Record, change: Doc) -> Doc:
    if not change:
        raise refused("Nothing to update: at least one attribute of the compute environment must be given.")
    check_choice(change, "state", "ENABLED", "DISABLED")
    if change.get("context") == "" and not assumptions(account).batch_empty_string_clears:
        del change["context"]
    _check_fields_for(environment["type"], change)
    on_eks = "eksConfiguration" in environment.doc
    _check_orchestration(change, on_eks=on_eks)
    if "eksConfiguration" in change:
        change["eksConfiguration"] = eks.updated(environment["eksConfiguration"], change["eksConfiguration"])
    if "updatePolicy" in change and is_fargate(environment.doc):
        raise refused("updatePolicy is not applicable for Fargate.")
    if "updatePolicy" in change:
        change["updatePolicy"] = {"terminateJobsOnUpdate": False, "jobExecutionTimeoutMinutes": 30} | change[
            "updatePolicy"
        ]
    linked = health.is_linked(environment["serviceRole"])
    if "serviceRole" in change:
        change["serviceRole"] = health.role_arn(account, change["serviceRole"])
        if health.is_linked(change["serviceRole"]) != linked:
            raise refused("The service role cannot be changed between a service-linked role and a regular IAM role.")
    if "computeResources" in change:
        present, sent = environment["computeResources"], change["computeResources"]
        if not assumptions(account).batch_empty_structure_clears:
            sent = _without_empty_structures(sent) if "managedInstancesProvider" in sent else sent
        change["computeResources"] = compute_resources.updated(present, sent, linked_role=linked, on_eks=on_eks)
        launching.check_groups(account, change["computeResources"])
    return change


def _without_empty_structures(sent: Doc) -> Doc:
    kept = {name: value for name, value in sent.items() if value != {}}
    return {name: _without_empty_structures(one) if isinstance(one, dict) else one for name, one in kept.items()}


def _replace_instances(account: Account, environment: Record, reason: str | None) -> None:
    """Replace the instances.

    Running jobs get jobExecutionTimeoutMinutes to finish, unless terminateJobsOnUpdate is set.
    """
    policy = environment.doc.get("updatePolicy", {})
    minutes = 0 if policy.get("terminateJobsOnUpdate") else policy.get("jobExecutionTimeoutMinutes", 30)
    jobs = limit_jobs_in(account, environment, 60 * minutes, "The instance was replaced by an infrastructure update")

    def look() -> None:
        is_held_up = any(job["status"] in ("STARTING", "RUNNING") for job in jobs)
        environment.doc["_replaces_instances"] = is_held_up and assumptions(account).batch_stays_updating_for_jobs
        if environment.doc["_replaces_instances"]:
            account.after(environment, 10, look)
        else:
            _settle(account, environment, reason)

    look()


def _settle(account: Account, environment: Record, reason: str | None) -> None:
    doc = environment.doc
    # Batch creates the environment's ECS cluster as soon as it can assume the service role.
    if not doc.keys() & {"ecsClusterArn", "eksConfiguration"} and reason != health.cannot_assume(doc["serviceRole"]):
        doc["ecsClusterArn"] = add_managed_cluster(account, f"{doc['computeEnvironmentName']}_Batch_{doc['uuid']}")
    if reason:
        invalidate(account, environment, reason)
        return
    # Batch copies the Container Insights setting to the ECS cluster ("AWS Batch CloudWatch Container Insights").
    if mode := doc.get("ecsSettings", {}).get("containerInsights"):
        cluster = account.tables[ecs.CLUSTER][doc["ecsClusterArn"]]
        cluster.doc["settings"] = [{"name": "containerInsights", "value": mode.lower()}]
    scaling.scale_out(account, environment)
    doc["statusReason"] = "ComputeEnvironment Healthy"
    account.enter(environment, "VALID")
    schedule(account)


def _finish_deleting(account: Account, environment: Record, reason: str | None) -> None:
    if reason:
        invalidate(account, environment, reason)
        return
    end_jobs_in(account, environment, "The instance was terminated with its compute environment")
    if cluster := account.tables[ecs.CLUSTER].get(environment.doc.get("ecsClusterArn", "")):
        deactivate(account, cluster)
    environment.doc["statusReason"] = "ComputeEnvironment Deleted"
    account.bury(environment, "DELETED", timings(account).batch_tombstone)


def _identity(environment: Record) -> Doc:
    return pick(environment.doc, "computeEnvironmentName", "computeEnvironmentArn")
