"""The ECS operations on clusters."""

import hashlib
import re

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, Record, pick
from cdk_settle_testing.ecs.providers import (
    BUILT_IN,
    check_providers,
    check_strategy,
    cluster_scoped,
    full_strategy,
    used_by_services,
)
from cdk_settle_testing.ecs.state import (
    CLUSTER,
    INSTANCE,
    SERVICE,
    TASK,
    active_cluster_of,
    assumptions,
    cluster_arn,
    cluster_of,
    describe,
    invalid,
    listing,
    members,
    operation,
    requested_tags,
    shown,
    timings,
)
from cdk_settle_testing.errors import AwsError

_EVERYTHING = {"include": ["TAGS", "SETTINGS", "CONFIGURATIONS", "ATTACHMENTS"]}


@operation
def create_cluster(account: Account, request: Doc) -> Doc:
    name = request.get("clusterName", "default")
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,255}", name):
        raise invalid(f"Cluster must match ^[a-zA-Z0-9\\-_]{{1,255}}$, but was: {name}")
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
            raise invalid("The arguments are inconsistent with those that the cluster was created with.")
        return {"cluster": _view(account, existing.doc)}
    doc = {
        "clusterArn": arn,
        "clusterName": name,
        "settings": _insights("disabled"),
        "capacityProviders": providers,
        "defaultCapacityProviderStrategy": full_strategy(strategy),
        "_tags": tags,
        **options,
    }
    cluster = account.add(CLUSTER, arn, doc, name)
    fails = account.take("ecs cluster fails")
    if fails or cluster.frozen or _has_attachments(doc):
        account.enter(cluster, "PROVISIONING")
        doc["attachmentsStatus"] = "UPDATE_IN_PROGRESS"
        account.after(cluster, timings(account).ecs_provisioning, lambda: _provisioned(account, cluster, bool(fails)))
    else:
        account.enter(cluster, "ACTIVE")
    return {"cluster": _view(account, doc)}


@operation
def describe_clusters(account: Account, request: Doc) -> Doc:
    arns = [cluster_arn(account, name) for name in request.get("clusters") or ["default"]]
    found, failures = describe(account, CLUSTER, arns, 100)
    return {"clusters": [_view(account, doc, request) for doc in found], "failures": failures}


@operation
def list_clusters(account: Account, request: Doc) -> Doc:
    arns = [doc["clusterArn"] for doc in account.read_all(CLUSTER) if doc["status"] != "INACTIVE"]
    return listing("clusterArns", arns, request)


@operation
def update_cluster(account: Account, request: Doc) -> Doc:
    cluster = active_cluster_of(account, request)
    options = _options(account, request)
    if "configuration" in options:
        # Users have reported that an update with a configuration but no settings turns Container Insights off.
        options.setdefault("settings", _insights("disabled"))
        held = cluster.doc.get("configuration", {})
        if not assumptions(account).ecs_empty_key_clears:
            for section, values in options["configuration"].items():
                values.update(pick(held.get(section, {}), "kmsKeyId", "fargateEphemeralStorageKmsKeyId") | values)
        options["configuration"] = {**held, **options["configuration"]}
    namespace = cluster.doc.get("serviceConnectDefaults")
    moves_namespace = options.get("serviceConnectDefaults", namespace) != namespace
    if moves_namespace:
        _refuse_while_updating(cluster)
    account.write(cluster).update(options)
    if moves_namespace:
        _update_attachments(account, cluster)
    return {"cluster": _view(account, cluster.doc)}


@operation
def update_cluster_settings(account: Account, request: Doc) -> Doc:
    return update_cluster(account, request)


@operation
def put_cluster_capacity_providers(account: Account, request: Doc) -> Doc:
    _refuse_while_updating(cluster_of(account, request))
    cluster = active_cluster_of(account, request)
    _assume_service_linked_role(account)
    providers, strategy = request["capacityProviders"], request["defaultCapacityProviderStrategy"]
    check_providers(account, providers, cluster.key)
    if assumptions(account).ecs_put_keeps_managed_instances:
        # ECS keeps these providers (terraform-provider-aws#46346), although the API reference says that it detaches
        # them.
        providers = [*providers, *cluster_scoped(account, cluster)]
    check_strategy(strategy, providers)
    if (set(cluster["capacityProviders"]) - set(providers)) & _providers_in_use(account, cluster):
        raise AwsError("ResourceInUseException", "The specified capacity provider is in use and cannot be removed.")
    lists = {"capacityProviders": providers, "defaultCapacityProviderStrategy": full_strategy(strategy)}
    before = {key: cluster[key] for key in lists}
    account.write(cluster).update(lists)
    _update_attachments(account, cluster, before)
    return {"cluster": _view(account, cluster.doc)}


@operation
def delete_cluster(account: Account, request: Doc) -> Doc:
    cluster = cluster_of(account, request, tombstone=True)
    if cluster["status"] in ("INACTIVE", "DEPROVISIONING"):
        return {"cluster": _view(account, cluster.doc)}
    _refuse_while_updating(cluster)
    providers = {*cluster["capacityProviders"], *cluster_scoped(account, cluster)} - set(BUILT_IN)
    for code, what, blockers in (
        ("ContainerInstances", "Container Instances are active or draining", members(account, INSTANCE, cluster.key)),
        ("Services", "Services are active", members(account, SERVICE, cluster.key)),
        ("Tasks", "Tasks are active", members(account, TASK, cluster.key)),
        ("CapacityProvider", "Capacity Providers are attached", providers),
    ):
        if blockers:
            raise AwsError(f"ClusterContains{code}Exception", f"The Cluster cannot be deleted while {what}.")
    if _has_attachments(account.write(cluster)) or cluster.frozen:
        account.enter(cluster, "DEPROVISIONING")
        account.after(cluster, timings(account).ecs_deprovisioning, lambda: deactivate(account, cluster))
    else:
        deactivate(account, cluster)
    return {"cluster": _view(account, cluster.doc)}


def add_managed_cluster(account: Account, name: str) -> str:
    """Create the ECS cluster that Batch manages for a compute environment, and return its ARN."""
    arn = cluster_arn(account, name)
    doc: Doc = {"clusterArn": arn, "clusterName": name, "settings": _insights("disabled")}
    doc.update(capacityProviders=[], defaultCapacityProviderStrategy=[], _tags={})
    account.enter(account.add(CLUSTER, arn, doc, name, may_freeze=False), "ACTIVE")
    return arn


def deactivate(account: Account, cluster: Record) -> None:
    # An INACTIVE cluster has no tags, so nobody can tell which stack owned it.
    cluster.doc.update(_tags={}, capacityProviders=[], defaultCapacityProviderStrategy=[], attachmentsStatus=None)
    account.bury(cluster, "INACTIVE", timings(account).ecs_tombstone)


def namespace_arn(account: Account, name_or_arn: str) -> str:
    """Return the ARN of the Cloud Map namespace with this name. ECS accepts a name, but describes only the ARN."""
    if name_or_arn.startswith("arn:"):
        return name_or_arn
    return account.arn("servicediscovery", f"namespace/ns-{hashlib.sha256(name_or_arn.encode()).hexdigest()[:16]}")


def _assume_service_linked_role(account: Account) -> None:
    if not account.privileged and account.take("ecs role race"):
        raise invalid(
            "Unable to assume the service linked role. Please verify that the ECS service linked role exists."
        )


def _insights(value: str) -> list[Doc]:
    return [{"name": "containerInsights", "value": value}]


def _options(account: Account, request: Doc) -> Doc:
    """Return the request's settings, configuration and namespace in the form in which DescribeClusters shows them."""
    options: Doc = {}
    for setting in request.get("settings", ()):
        if setting not in [*_insights("enabled"), *_insights("enhanced"), *_insights("disabled")]:
            raise invalid(f"Invalid cluster setting: {setting.get('name')}={setting.get('value')}.")
        options["settings"] = [setting]
    if "configuration" in request:
        command = request["configuration"].get("executeCommandConfiguration", {})
        if (command.get("logging") == "OVERRIDE") != bool(command.get("logConfiguration")):
            raise invalid("A log configuration must be given when, and only when, logging is set to OVERRIDE.")
        options["configuration"] = {
            section: {key: value for key, value in values.items() if value != ""}
            for section, values in request["configuration"].items()
        }
    if "serviceConnectDefaults" in request:
        namespace = request["serviceConnectDefaults"]["namespace"]
        options["serviceConnectDefaults"] = {"namespace": namespace_arn(account, namespace)} if namespace else None
    return options


def _has_attachments(doc: Doc) -> bool:
    return bool(doc["capacityProviders"] or doc.get("serviceConnectDefaults"))


def _providers_in_use(account: Account, cluster: Record) -> set[str]:
    tasks = members(account, TASK, cluster.key)
    return used_by_services(account, cluster) | {task.doc.get("capacityProviderName", "") for task in tasks}


def _refuse_while_updating(cluster: Record) -> None:
    if cluster.doc.get("attachmentsStatus") == "UPDATE_IN_PROGRESS":
        raise AwsError(
            "UpdateInProgressException",
            "The specified cluster is in a busy state. Cluster attachments must be in UPDATE_COMPLETE or "
            "UPDATE_FAILED state before they can be updated. Wait and try again.",
        )


def _provisioned(account: Account, cluster: Record, fails: bool) -> None:
    attached = not fails and not account.take("ecs attachments fail")
    cluster.doc["attachmentsStatus"] = "UPDATE_COMPLETE" if attached else "UPDATE_FAILED"
    account.enter(cluster, "FAILED" if fails else "ACTIVE")


def _update_attachments(account: Account, cluster: Record, on_failure: Doc | None = None) -> None:
    def mark(status: str) -> None:
        cluster.doc["attachmentsStatus"] = status
        cluster.history.append((account.now, status))

    def finish() -> None:
        if fails:
            cluster.doc.update(on_failure or {})
        mark("UPDATE_FAILED" if fails else "UPDATE_COMPLETE")

    fails = account.take("ecs attachments fail")
    mark("UPDATE_IN_PROGRESS")
    account.after(cluster, timings(account).ecs_attachments, finish)


def _attachments(doc: Doc) -> list[Doc]:
    status = {"UPDATE_IN_PROGRESS": "PRECREATED", "UPDATE_FAILED": "FAILED"}.get(doc["attachmentsStatus"], "CREATED")
    details = [("as_policy", "capacityProviderName", name) for name in doc["capacityProviders"] if name not in BUILT_IN]
    if doc.get("serviceConnectDefaults"):
        details.append(("sc", "NamespaceArn", doc["serviceConnectDefaults"]["namespace"]))
    return [
        {"id": f"attachment-{index}", "type": kind, "status": status, "details": [{"name": name, "value": value}]}
        for index, (kind, name, value) in enumerate(details)
    ]


def _view(account: Account, doc: Doc, request: Doc = _EVERYTHING) -> Doc:
    include, arn = request.get("include", ()), doc["clusterArn"]
    tasks = [task["status"] for task in members(account, TASK, arn)]
    view = {
        **shown(doc, request),
        "registeredContainerInstancesCount": len(members(account, INSTANCE, arn)),
        "runningTasksCount": tasks.count("RUNNING"),
        "pendingTasksCount": tasks.count("PENDING"),
        "activeServicesCount": sum(service["status"] == "ACTIVE" for service in members(account, SERVICE, arn)),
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
