"""The ECS operations on clusters."""

import hashlib
import re

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, pick_keys
from cdk_settle_testing.ecs.providers import (
    FARGATE_PROVIDERS,
    check_providers,
    check_strategy,
    managed_instances_providers,
    providers_used_by_services,
    strategy_with_defaults,
)
from cdk_settle_testing.ecs.state import (
    CLUSTER,
    INSTANCE,
    SERVICE,
    TASK,
    active_cluster_of,
    active_members,
    as_response,
    assumptions,
    cluster_arn,
    cluster_of,
    describe,
    invalid_parameter,
    list_page,
    operation,
    requested_tags,
    timings,
)
from cdk_settle_testing.errors import AwsError

_INCLUDE_ALL = {"include": ["TAGS", "SETTINGS", "CONFIGURATIONS", "ATTACHMENTS"]}


@operation
def create_cluster(account: Account, request: JsonDict) -> JsonDict:
    name = request.get("clusterName", "default")
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,255}", name):
        raise invalid_parameter(f"Cluster must match ^[a-zA-Z0-9\\-_]{{1,255}}$, but was: {name}")
    _assume_service_linked_role(account)
    tags = requested_tags(request)
    providers = request.get("capacityProviders", [])
    strategy = request.get("defaultCapacityProviderStrategy", [])
    arn = cluster_arn(account, name)
    check_providers(account, providers, arn)
    check_strategy(strategy, providers)
    options = _options(account, request)
    existing = account.tables[CLUSTER].get(arn)
    if existing and existing["status"] != "INACTIVE":
        if not assumptions(account).ecs_create_returns_namesake:
            raise invalid_parameter("The arguments are inconsistent with those that the cluster was created with.")
        return {"cluster": _description(account, existing.doc)}
    doc = {
        "clusterArn": arn,
        "clusterName": name,
        "settings": _container_insights("disabled"),
        "capacityProviders": providers,
        "defaultCapacityProviderStrategy": strategy_with_defaults(strategy),
        "_tags": tags,
        **options,
    }
    cluster = account.add_record(CLUSTER, arn, doc, name)
    fails = account.take_injected_fault("ecs cluster fails")
    if fails or cluster.frozen or _has_attachments(doc):
        account.set_status(cluster, "PROVISIONING")
        doc["attachmentsStatus"] = "UPDATE_IN_PROGRESS"
        account.schedule_transition(
            cluster, timings(account).ecs_provisioning, lambda: _finish_provisioning(account, cluster, bool(fails))
        )
    else:
        account.set_status(cluster, "ACTIVE")
    return {"cluster": _description(account, doc)}


@operation
def describe_clusters(account: Account, request: JsonDict) -> JsonDict:
    arns = [cluster_arn(account, name) for name in request.get("clusters") or ["default"]]
    found, failures = describe(account, CLUSTER, arns, 100)
    return {"clusters": [_description(account, doc, request) for doc in found], "failures": failures}


@operation
def list_clusters(account: Account, request: JsonDict) -> JsonDict:
    arns = [doc["clusterArn"] for doc in account.read_visible_records(CLUSTER) if doc["status"] != "INACTIVE"]
    return list_page("clusterArns", arns, request)


@operation
def update_cluster(account: Account, request: JsonDict) -> JsonDict:
    cluster = active_cluster_of(account, request)
    options = _options(account, request)
    if "configuration" in options:
        # Users have reported that an update with a configuration but no settings turns Container Insights off.
        options.setdefault("settings", _container_insights("disabled"))
        held = cluster.doc.get("configuration", {})
        if not assumptions(account).ecs_empty_key_clears:
            for section, values in options["configuration"].items():
                values.update(pick_keys(held.get(section, {}), "kmsKeyId", "fargateEphemeralStorageKmsKeyId") | values)
        options["configuration"] = {**held, **options["configuration"]}
    namespace = cluster.doc.get("serviceConnectDefaults")
    changes_namespace = options.get("serviceConnectDefaults", namespace) != namespace
    if changes_namespace:
        _refuse_while_updating(cluster)
    account.edit_record(cluster).update(options)
    if changes_namespace:
        _update_attachments(account, cluster)
    return {"cluster": _description(account, cluster.doc)}


@operation
def update_cluster_settings(account: Account, request: JsonDict) -> JsonDict:
    return update_cluster(account, request)


@operation
def put_cluster_capacity_providers(account: Account, request: JsonDict) -> JsonDict:
    _refuse_while_updating(cluster_of(account, request))
    cluster = active_cluster_of(account, request)
    _assume_service_linked_role(account)
    providers, strategy = request["capacityProviders"], request["defaultCapacityProviderStrategy"]
    check_providers(account, providers, cluster.key)
    if assumptions(account).ecs_put_keeps_managed_instances:
        # ECS keeps these providers (terraform-provider-aws#46346), although the API reference says that it detaches
        # them.
        providers = [*providers, *managed_instances_providers(account, cluster)]
    check_strategy(strategy, providers)
    if (set(cluster["capacityProviders"]) - set(providers)) & _providers_in_use(account, cluster):
        raise AwsError("ResourceInUseException", "The specified capacity provider is in use and cannot be removed.")
    lists = {"capacityProviders": providers, "defaultCapacityProviderStrategy": strategy_with_defaults(strategy)}
    before = {key: cluster[key] for key in lists}
    account.edit_record(cluster).update(lists)
    _update_attachments(account, cluster, before)
    return {"cluster": _description(account, cluster.doc)}


@operation
def delete_cluster(account: Account, request: JsonDict) -> JsonDict:
    cluster = cluster_of(account, request, allow_inactive=True)
    if cluster["status"] in ("INACTIVE", "DEPROVISIONING"):
        return {"cluster": _description(account, cluster.doc)}
    _refuse_while_updating(cluster)
    providers = {*cluster["capacityProviders"], *managed_instances_providers(account, cluster)} - set(FARGATE_PROVIDERS)
    for code, what, blockers in (
        (
            "ContainerInstances",
            "Container Instances are active or draining",
            active_members(account, INSTANCE, cluster.key),
        ),
        ("Services", "Services are active", active_members(account, SERVICE, cluster.key)),
        ("Tasks", "Tasks are active", active_members(account, TASK, cluster.key)),
        ("CapacityProvider", "Capacity Providers are attached", providers),
    ):
        if blockers:
            raise AwsError(f"ClusterContains{code}Exception", f"The Cluster cannot be deleted while {what}.")
    if _has_attachments(account.edit_record(cluster)) or cluster.frozen:
        account.set_status(cluster, "DEPROVISIONING")
        account.schedule_transition(cluster, timings(account).ecs_deprovisioning, lambda: deactivate(account, cluster))
    else:
        deactivate(account, cluster)
    return {"cluster": _description(account, cluster.doc)}


def add_managed_cluster(account: Account, name: str) -> str:
    """Create the ECS cluster that Batch manages for a compute environment, and return its ARN."""
    arn = cluster_arn(account, name)
    doc: JsonDict = {"clusterArn": arn, "clusterName": name, "settings": _container_insights("disabled")}
    doc.update(capacityProviders=[], defaultCapacityProviderStrategy=[], _tags={})
    account.set_status(account.add_record(CLUSTER, arn, doc, name, may_freeze=False), "ACTIVE")
    return arn


def deactivate(account: Account, cluster: ResourceRecord) -> None:
    # An INACTIVE cluster has no tags, so nobody can tell which stack owned it.
    cluster.doc.update(_tags={}, capacityProviders=[], defaultCapacityProviderStrategy=[], attachmentsStatus=None)
    account.mark_deleted(cluster, "INACTIVE", timings(account).ecs_deleted_retention)


def namespace_arn(account: Account, name_or_arn: str) -> str:
    """Return the ARN of the Cloud Map namespace with this name. ECS accepts a name, but describes only the ARN."""
    if name_or_arn.startswith("arn:"):
        return name_or_arn
    return account.arn("servicediscovery", f"namespace/ns-{hashlib.sha256(name_or_arn.encode()).hexdigest()[:16]}")


def _assume_service_linked_role(account: Account) -> None:
    if not account.is_admin and account.take_injected_fault("ecs role race"):
        raise invalid_parameter(
            "Unable to assume the service linked role. Please verify that the ECS service linked role exists."
        )


def _container_insights(value: str) -> list[JsonDict]:
    return [{"name": "containerInsights", "value": value}]


def _options(account: Account, request: JsonDict) -> JsonDict:
    """Return the request's settings, configuration and namespace in the form in which DescribeClusters shows them."""
    options: JsonDict = {}
    for setting in request.get("settings", ()):
        if setting not in [
            *_container_insights("enabled"),
            *_container_insights("enhanced"),
            *_container_insights("disabled"),
        ]:
            raise invalid_parameter(f"Invalid cluster setting: {setting.get('name')}={setting.get('value')}.")
        options["settings"] = [setting]
    if "configuration" in request:
        command = request["configuration"].get("executeCommandConfiguration", {})
        if (command.get("logging") == "OVERRIDE") != bool(command.get("logConfiguration")):
            raise invalid_parameter(
                "A log configuration must be given when, and only when, logging is set to OVERRIDE."
            )
        options["configuration"] = {
            section: {key: value for key, value in values.items() if value != ""}
            for section, values in request["configuration"].items()
        }
    if "serviceConnectDefaults" in request:
        namespace = request["serviceConnectDefaults"]["namespace"]
        options["serviceConnectDefaults"] = {"namespace": namespace_arn(account, namespace)} if namespace else None
    return options


def _has_attachments(doc: JsonDict) -> bool:
    return bool(doc["capacityProviders"] or doc.get("serviceConnectDefaults"))


def _providers_in_use(account: Account, cluster: ResourceRecord) -> set[str]:
    tasks = active_members(account, TASK, cluster.key)
    return providers_used_by_services(account, cluster) | {task.doc.get("capacityProviderName", "") for task in tasks}


def _refuse_while_updating(cluster: ResourceRecord) -> None:
    if cluster.doc.get("attachmentsStatus") == "UPDATE_IN_PROGRESS":
        raise AwsError(
            "UpdateInProgressException",
            "The specified cluster is in a busy state. Cluster attachments must be in UPDATE_COMPLETE or "
            "UPDATE_FAILED state before they can be updated. Wait and try again.",
        )


def _finish_provisioning(account: Account, cluster: ResourceRecord, fails: bool) -> None:
    attached = not fails and not account.take_injected_fault("ecs attachments fail")
    cluster.doc["attachmentsStatus"] = "UPDATE_COMPLETE" if attached else "UPDATE_FAILED"
    account.set_status(cluster, "FAILED" if fails else "ACTIVE")


def _update_attachments(account: Account, cluster: ResourceRecord, on_failure: JsonDict | None = None) -> None:
    def set_attachments_status(status: str) -> None:
        cluster.doc["attachmentsStatus"] = status
        cluster.history.append((account.now, status))

    def finish() -> None:
        if fails:
            cluster.doc.update(on_failure or {})
        set_attachments_status("UPDATE_FAILED" if fails else "UPDATE_COMPLETE")

    fails = account.take_injected_fault("ecs attachments fail")
    set_attachments_status("UPDATE_IN_PROGRESS")
    account.schedule_transition(cluster, timings(account).ecs_attachments, finish)


def _attachments(doc: JsonDict) -> list[JsonDict]:
    status = {"UPDATE_IN_PROGRESS": "PRECREATED", "UPDATE_FAILED": "FAILED"}.get(doc["attachmentsStatus"], "CREATED")
    details = [
        ("as_policy", "capacityProviderName", name)
        for name in doc["capacityProviders"]
        if name not in FARGATE_PROVIDERS
    ]
    if doc.get("serviceConnectDefaults"):
        details.append(("sc", "NamespaceArn", doc["serviceConnectDefaults"]["namespace"]))
    return [
        {"id": f"attachment-{index}", "type": kind, "status": status, "details": [{"name": name, "value": value}]}
        for index, (kind, name, value) in enumerate(details)
    ]


def _description(account: Account, doc: JsonDict, request: JsonDict = _INCLUDE_ALL) -> JsonDict:
    include, arn = request.get("include", ()), doc["clusterArn"]
    tasks = [task["status"] for task in active_members(account, TASK, arn)]
    view = {
        **as_response(doc, request),
        "registeredContainerInstancesCount": len(active_members(account, INSTANCE, arn)),
        "runningTasksCount": tasks.count("RUNNING"),
        "pendingTasksCount": tasks.count("PENDING"),
        "activeServicesCount": sum(service["status"] == "ACTIVE" for service in active_members(account, SERVICE, arn)),
        "statistics": [],
    }
    if "SETTINGS" not in include:
        view["settings"] = []
    if "CONFIGURATIONS" not in include:
        view.pop("configuration", None)
    if "ATTACHMENTS" not in include:
        view.pop("attachmentsStatus", None)
    elif "attachmentsStatus" in view:
        view["attachments"] = _attachments(doc)
    return view
