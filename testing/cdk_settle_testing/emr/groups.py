"""The EMR operations on instance groups. A group's resizes and reconfigurations run one at a time."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, deep_copy, pick_keys
from cdk_settle_testing.emr import auto_scaling, classifications, releases
from cdk_settle_testing.emr.lifecycle import set_running_instance_capacity
from cdk_settle_testing.emr.state import (
    INSTANCE_GROUP_TABLE,
    add_group_fleet_or_step,
    cluster_groups_fleets_or_steps,
    describe_ebs_block_devices,
    emr_timings,
    invalid_request_error,
    normalize_emr_configurations,
    operation,
    paginated_list_response,
    read_cluster,
    read_groups_fleets_or_steps,
    require_cluster,
    require_cluster_ready,
    require_modifiable_cluster,
    resize_duration,
    resource_as_api_response,
    set_emr_status_and_timeline,
    validation_error,
)

_CLUSTER_USES_INSTANCE_FLEETS_MESSAGE = (
    "The instance group operation is not supported: the cluster uses instance fleets."
)


@operation
def list_instance_groups(account: Account, request: JsonDict) -> JsonDict:
    if read_cluster(account, request["ClusterId"])["InstanceCollectionType"] != "INSTANCE_GROUP":
        raise invalid_request_error(_CLUSTER_USES_INSTANCE_FLEETS_MESSAGE)
    docs = sorted(
        read_groups_fleets_or_steps(account, INSTANCE_GROUP_TABLE, request["ClusterId"]), key=lambda doc: doc["Id"]
    )
    return paginated_list_response("InstanceGroups", [resource_as_api_response(doc) for doc in docs], request)


@operation
def add_instance_groups(account: Account, request: JsonDict) -> JsonDict:
    cluster = require_modifiable_cluster(account, request["JobFlowId"])
    if cluster["InstanceCollectionType"] != "INSTANCE_GROUP":
        raise validation_error(_CLUSTER_USES_INSTANCE_FLEETS_MESSAGE)
    require_cluster_ready(cluster, "instance group")
    present = [
        group["InstanceGroupType"] for group in cluster_groups_fleets_or_steps(account, INSTANCE_GROUP_TABLE, cluster)
    ]
    if present == ["MASTER"]:
        raise validation_error("Cannot add instance groups to a master only job flow.")
    docs = [validate_instance_group(cluster.doc, config) for config in request["InstanceGroups"]]
    validate_instance_group_roles(present + [doc["InstanceGroupType"] for doc in docs])
    added = [add_group_fleet_or_step(account, INSTANCE_GROUP_TABLE, "ig", cluster, doc, "PROVISIONING") for doc in docs]
    for group in added:
        _resize_instance_group(account, cluster, group)
        auto_scaling.attach_auto_scaling_policy(account, group)
    return {"JobFlowId": cluster.key, "ClusterArn": cluster["ClusterArn"], "InstanceGroupIds": [g.key for g in added]}


@operation
def modify_instance_groups(account: Account, request: JsonDict) -> JsonDict:
    changes = [
        _validate_instance_group_change(account, request, change) for change in request.get("InstanceGroups", ())
    ]
    for cluster, group, change in changes:
        doc = account.edit_record(group)
        doc.update(pick_keys(change, "ShrinkPolicy"))
        if "Configurations" in change:
            version = doc["ConfigurationsVersion"] + 1
            doc.update(Configurations=change["Configurations"], ConfigurationsVersion=version, _reconfigure=True)
        if "InstanceCount" in change:
            doc.update(RequestedInstanceCount=change["InstanceCount"], _resize=True)
        _start_pending_resize_or_reconfiguration(account, cluster, group)
    return {}


def validate_instance_group(cluster: JsonDict, config: JsonDict) -> JsonDict:
    role, market = config["InstanceRole"], config.get("Market", "ON_DEMAND")
    if role not in ("MASTER", "CORE", "TASK") or market not in ("ON_DEMAND", "SPOT"):
        raise validation_error(f"Invalid instance role '{role}' or market '{market}'.")
    if "." not in config["InstanceType"]:
        raise validation_error(f"Instance type '{config['InstanceType']}' is not supported.")
    if "BidPrice" in config and market != "SPOT":
        raise validation_error("Attempted to set bid price for on demand instance group.")
    _check_minimum_instance_count(role, config["InstanceCount"])
    own = normalize_emr_configurations(config.get("Configurations", []))
    classifications.reject_unknown_classifications(own)
    doc = {
        **pick_keys(config, "Name", "BidPrice", "InstanceType", "CustomAmiId"),
        **describe_ebs_block_devices(config, role),
        "Market": market,
        "InstanceGroupType": role,
        "RequestedInstanceCount": config["InstanceCount"],
        "RunningInstanceCount": 0,
        "Configurations": own,
        "ConfigurationsVersion": 0,
        "LastSuccessfullyAppliedConfigurations": deep_copy(own),
        "LastSuccessfullyAppliedConfigurationsVersion": 0,
        "ShrinkPolicy": {},
    }
    if "AutoScalingPolicy" in config:
        doc["AutoScalingPolicy"] = auto_scaling.validate_auto_scaling_policy(cluster, doc, config["AutoScalingPolicy"])
    return doc


def validate_instance_group_roles(roles: list[str]) -> None:
    if roles.count("MASTER") != 1 or roles.count("CORE") > 1 or roles.count("TASK") > 48:
        raise validation_error("A cluster has one master, at most one core and at most 48 task instance groups.")
    if "TASK" in roles and "CORE" not in roles:
        raise validation_error("A cluster with task instances must have core instances.")


def _check_minimum_instance_count(role: str, count: int) -> None:
    least = 0 if role == "TASK" else 1
    if count < least:
        raise validation_error(f"The instance count of a {role} instance group must be at least {least}.")


def _validate_instance_group_change(
    account: Account, request: JsonDict, change: JsonDict
) -> tuple[ResourceRecord, ResourceRecord, JsonDict]:
    group = account.tables[INSTANCE_GROUP_TABLE].get(change["InstanceGroupId"])
    cluster = require_cluster(account, request.get("ClusterId", group["_cluster"] if group else ""))
    if group is None or group["_cluster"] != cluster.key:
        raise validation_error(f"Instance group id '{change['InstanceGroupId']}' is not valid.")
    require_cluster_ready(cluster, "instance group")
    if "InstanceCount" in change:
        _check_minimum_instance_count(group["InstanceGroupType"], change["InstanceCount"])
        if group["InstanceGroupType"] == "MASTER" and change["InstanceCount"] != group["RequestedInstanceCount"]:
            raise validation_error("The instance count of a master instance group may not be modified.")
    if "Configurations" in change:
        releases.require_feature_in_release(cluster["ReleaseLabel"], "Reconfiguration")
        change["Configurations"] = normalize_emr_configurations(change["Configurations"])
        if change.get("ReconfigurationType") == "MERGE":
            change["Configurations"] = _merge_emr_configurations(group["Configurations"], change["Configurations"])
    return cluster, group, change


def _merge_emr_configurations(present: list[JsonDict], added: list[JsonDict]) -> list[JsonDict]:
    by_name = {entry["Classification"]: entry for entry in present}
    for entry in added:
        old = by_name.get(entry["Classification"], {"Properties": {}})
        by_name[entry["Classification"]] = {**old, **entry, "Properties": old["Properties"] | entry["Properties"]}
    return list(by_name.values())


def _start_pending_resize_or_reconfiguration(account: Account, cluster: ResourceRecord, group: ResourceRecord) -> None:
    if group["status"] not in ("RUNNING", "SUSPENDED"):
        return
    asked = group.doc.pop("_resize", False)
    if asked and (group["RequestedInstanceCount"] != group["RunningInstanceCount"] or group["status"] == "SUSPENDED"):
        set_emr_status_and_timeline(account, group, "RESIZING", "Resizing the instance group")
        _resize_instance_group(account, cluster, group)
    elif group["status"] == "RUNNING" and group.doc.pop("_reconfigure", False):
        set_emr_status_and_timeline(account, group, "RECONFIGURING", "Reconfiguring the instance group")
        _reconfigure_instance_group(account, cluster, group)


def _resize_instance_group(account: Account, cluster: ResourceRecord, group: ResourceRecord) -> None:
    def finish() -> None:
        if group["status"].startswith("TERMINAT"):
            return
        configured = [
            one["Properties"].get("dfs.replication") for one in group["LastSuccessfullyAppliedConfigurations"]
        ]
        copies = int(next(filter(None, configured), cluster.doc.get("_hdfs_replication", 0)))
        floor = min(copies, group["RunningInstanceCount"])
        if suspension:
            set_emr_status_and_timeline(account, group, "SUSPENDED", suspension, "INSTANCE_FAILURE")
        elif group["InstanceGroupType"] == "CORE" and group["RequestedInstanceCount"] < floor:
            group.doc["RunningInstanceCount"] = floor
            message = f"Cannot shrink the core instance group below the HDFS replication factor of {floor}"
            set_emr_status_and_timeline(account, group, "SUSPENDED", message, "VALIDATION_ERROR")
        else:
            set_running_instance_capacity(group.doc)
            set_emr_status_and_timeline(account, group, "RUNNING")
        _start_pending_resize_or_reconfiguration(account, cluster, group)

    suspension = account.take_injected_fault("emr resize suspends")
    account.schedule_state_transition(group, resize_duration(account, group.doc), finish)


def _reconfigure_instance_group(account: Account, cluster: ResourceRecord, group: ResourceRecord) -> None:
    def finish() -> None:
        if group["status"] != "RECONFIGURING":
            return
        if not failure:
            group.doc["LastSuccessfullyAppliedConfigurations"] = wanted
            group.doc["LastSuccessfullyAppliedConfigurationsVersion"] = version
        elif group["ConfigurationsVersion"] == version:
            # EMR reverts the configurations, but ConfigurationsVersion stays higher than the last version that was
            # applied.
            group.doc["Configurations"] = deep_copy(group["LastSuccessfullyAppliedConfigurations"])
        set_emr_status_and_timeline(account, group, "RUNNING", failure)
        _start_pending_resize_or_reconfiguration(account, cluster, group)

    wanted, version = deep_copy(group["Configurations"]), group["ConfigurationsVersion"]
    failure = account.take_injected_fault("emr reconfiguration fails")
    account.schedule_state_transition(group, emr_timings(account).emr_reconfiguring, finish)
