"""The Batch operations on compute environments."""

from cdk_settle_testing.batch import compute_resources, eks, health, images_and_templates, scaling
from cdk_settle_testing.batch.jobs import fail_jobs_after_timeout, fail_jobs_in_environment, start_runnable_jobs
from cdk_settle_testing.batch.queues import is_attached_to_queue
from cdk_settle_testing.batch.state import (
    ENVIRONMENT,
    arn_of,
    assumptions,
    check_choice,
    client_error,
    create,
    describe_page,
    is_fargate,
    operation,
    reject_while_modifying,
    require_record,
    timings,
)
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, pick_keys
from cdk_settle_testing.ecs import state as ecs
from cdk_settle_testing.ecs.clusters import add_managed_cluster, deactivate


@operation
def create_compute_environment(account: Account, request: JsonDict) -> JsonDict:
    check_choice(request, "type", "MANAGED", "UNMANAGED")
    if request.get("state", "ENABLED") != "ENABLED":
        raise client_error("Compute Environment must be created in ENABLED state.")
    _check_fields_for(request["type"], request)
    role, on_eks = health.role_arn(account, request.get("serviceRole")), "eksConfiguration" in request
    _check_orchestration(request, on_eks=on_eks)
    if on_eks:
        request["eksConfiguration"] = eks.after_create(request, linked_role=health.is_service_linked_role(role))
    if request["type"] == "UNMANAGED":
        if not request.get("serviceRole"):
            raise client_error("ServiceRole is required for an UNMANAGED compute environment.")
    elif "computeResources" in request:
        request["computeResources"] = compute_resources.after_create(request["computeResources"], on_eks=on_eks)
        images_and_templates.check_images_are_offered(account, request["computeResources"])
        images_and_templates.check_security_groups(account, request["computeResources"])
    else:
        raise client_error("computeResources must be provided for a MANAGED compute environment.")
    name = request["computeEnvironmentName"]
    doc = {
        **request,
        "computeEnvironmentArn": arn_of(account, ENVIRONMENT, name),
        "state": "ENABLED",
        "serviceRole": role,
        "containerOrchestrationType": "EKS" if on_eks else "ECS",
    }
    reason = health.invalid_reason(account, doc)
    environment = create(account, ENVIRONMENT, name, doc)
    doc["uuid"] = environment.key
    if forced := account.take_injected_fault("batch create is invalid"):
        reason = forced if isinstance(forced, str) else health.assume_role_failure(doc["serviceRole"])
    account.schedule_transition(
        environment, timings(account).batch_creating, lambda: _finish_transition(account, environment, reason)
    )
    return _name_and_arn(environment)


@operation
def describe_compute_environments(account: Account, request: JsonDict) -> JsonDict:
    return describe_page(account, ENVIRONMENT, "computeEnvironments", request)


@operation
def update_compute_environment(account: Account, request: JsonDict) -> JsonDict:
    environment = require_record(account, ENVIRONMENT, request.pop("computeEnvironment"))
    change = _validated_update(account, environment, {field: value for field, value in request.items() if value != {}})
    reason = health.invalid_reason(account, {**environment.doc, **change})
    reject_while_modifying(environment, "update")
    if environment["status"] == "INVALID" and not change.keys() & {"serviceRole", "computeResources"}:
        # An INVALID environment recovers only after an update of its service role or compute resources.
        reason = reason or environment["statusReason"]
    before, sent = environment.doc.get("computeResources", {}), request.get("computeResources", {})
    account.edit_record(environment).update(change)
    account.set_status(environment, "UPDATING")
    if sent.get("minvCpus", before.get("minvCpus", 0)) < before.get("minvCpus", 0):
        scaling.scale_in_later(account, environment)
    finish = _replace_instances if compute_resources.replaces_instances(before, sent) else _finish_transition
    account.schedule_transition(
        environment, timings(account).batch_updating, lambda: finish(account, environment, reason)
    )
    return _name_and_arn(environment)


@operation
def delete_compute_environment(account: Account, request: JsonDict) -> JsonDict:
    environment = require_record(account, ENVIRONMENT, request["computeEnvironment"])
    reason = health.service_role_problem(account, environment["serviceRole"])
    reject_while_modifying(environment, "delete")
    if environment["state"] != "DISABLED":
        raise client_error("Cannot delete an enabled compute environment, set the state to DISABLED first.")
    if is_attached_to_queue(account, environment["_arn"]):
        raise client_error("Cannot delete, found existing JobQueue relationship")
    if is_fargate(environment.doc) and ecs.active_members(account, ecs.TASK, environment.doc.get("ecsClusterArn", "")):
        reason = reason or "CLIENT_ERROR - The Cluster cannot be deleted while Tasks are active."
    reason = account.take_injected_fault("batch delete is invalid") or reason
    account.edit_record(environment)
    account.set_status(environment, "DELETING")
    account.schedule_transition(
        environment, timings(account).batch_deleting, lambda: _finish_deleting(account, environment, reason)
    )
    return {}


def invalidate(account: Account, environment: ResourceRecord, reason: str) -> None:
    environment.doc["statusReason"] = reason
    account.set_status(environment, "INVALID")


def _check_fields_for(environment_type: str, request: JsonDict) -> None:
    inapplicable_field = "computeResources" if environment_type == "UNMANAGED" else "unmanagedvCpus"
    if inapplicable_field in request:
        raise client_error(f"{inapplicable_field} is not applicable for {environment_type} compute environments.")


def _check_orchestration(request: JsonDict, *, on_eks: bool) -> None:
    inapplicable_field = "ecsSettings" if on_eks else "eksConfiguration"
    if inapplicable_field in request:
        raise client_error(
            f"{inapplicable_field} is not applicable for {'EKS' if on_eks else 'ECS'} compute environments."
        )
    check_choice(request.get("ecsSettings", {}), "containerInsights", "ENABLED", "ENHANCED", "DISABLED")


def _validated_update(account: Account, environment: ResourceRecord, change: JsonDict) -> JsonDict:
    if not change:
        raise client_error("Nothing to update: at least one attribute of the compute environment must be given.")
    check_choice(change, "state", "ENABLED", "DISABLED")
    if change.get("context") == "" and not assumptions(account).batch_empty_string_clears:
        del change["context"]
    _check_fields_for(environment["type"], change)
    on_eks = "eksConfiguration" in environment.doc
    _check_orchestration(change, on_eks=on_eks)
    if "eksConfiguration" in change:
        change["eksConfiguration"] = eks.after_update(environment["eksConfiguration"], change["eksConfiguration"])
    if "updatePolicy" in change and is_fargate(environment.doc):
        raise client_error("updatePolicy is not applicable for Fargate.")
    if "updatePolicy" in change:
        change["updatePolicy"] = {"terminateJobsOnUpdate": False, "jobExecutionTimeoutMinutes": 30} | change[
            "updatePolicy"
        ]
    linked = health.is_service_linked_role(environment["serviceRole"])
    if "serviceRole" in change:
        change["serviceRole"] = health.role_arn(account, change["serviceRole"])
        if health.is_service_linked_role(change["serviceRole"]) != linked:
            raise client_error(
                "The service role cannot be changed between a service-linked role and a regular IAM role."
            )
    if "computeResources" in change:
        present, sent = environment["computeResources"], change["computeResources"]
        if not assumptions(account).batch_empty_structure_clears:
            sent = _without_empty_structures(sent) if "managedInstancesProvider" in sent else sent
        change["computeResources"] = compute_resources.after_update(present, sent, linked_role=linked, on_eks=on_eks)
        images_and_templates.check_security_groups(account, change["computeResources"])
    return change


def _without_empty_structures(sent: JsonDict) -> JsonDict:
    kept = {name: value for name, value in sent.items() if value != {}}
    return {name: _without_empty_structures(one) if isinstance(one, dict) else one for name, one in kept.items()}


def _replace_instances(account: Account, environment: ResourceRecord, reason: str | None) -> None:
    """Replace the instances.

    Running jobs get jobExecutionTimeoutMinutes to finish, unless terminateJobsOnUpdate is set.
    """
    policy = environment.doc.get("updatePolicy", {})
    minutes = 0 if policy.get("terminateJobsOnUpdate") else policy.get("jobExecutionTimeoutMinutes", 30)
    jobs = fail_jobs_after_timeout(
        account, environment, 60 * minutes, "The instance was replaced by an infrastructure update"
    )

    def check_jobs() -> None:
        has_running_jobs = any(job["status"] in ("STARTING", "RUNNING") for job in jobs)
        environment.doc["_replaces_instances"] = has_running_jobs and assumptions(account).batch_stays_updating_for_jobs
        if environment.doc["_replaces_instances"]:
            account.schedule_transition(environment, 10, check_jobs)
        else:
            _finish_transition(account, environment, reason)

    check_jobs()


def _finish_transition(account: Account, environment: ResourceRecord, reason: str | None) -> None:
    doc = environment.doc
    # Batch creates the environment's ECS cluster as soon as it can assume the service role.
    if not doc.keys() & {"ecsClusterArn", "eksConfiguration"} and reason != health.assume_role_failure(
        doc["serviceRole"]
    ):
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
    account.set_status(environment, "VALID")
    start_runnable_jobs(account)


def _finish_deleting(account: Account, environment: ResourceRecord, reason: str | None) -> None:
    if reason:
        invalidate(account, environment, reason)
        return
    fail_jobs_in_environment(account, environment, "The instance was terminated with its compute environment")
    if cluster := account.tables[ecs.CLUSTER].get(environment.doc.get("ecsClusterArn", "")):
        deactivate(account, cluster)
    environment.doc["statusReason"] = "ComputeEnvironment Deleted"
    account.mark_deleted(environment, "DELETED", timings(account).batch_deleted_retention)


def _name_and_arn(environment: ResourceRecord) -> JsonDict:
    return pick_keys(environment.doc, "computeEnvironmentName", "computeEnvironmentArn")
