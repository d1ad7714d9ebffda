"""The EMR operations on instance groups. A group's resizes and reconfigurations run one at a time."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, Record, clone, pick
from cdk_settle_testing.emr import auto_scaling, classifications, releases
from cdk_settle_testing.emr.lifecycle import fill
from cdk_settle_testing.emr.state import (
    GROUP,
    add_part,
    bad_request,
    block_devices,
    changeable,
    configurations,
    invalid,
    job_flow,
    listing,
    move,
    operation,
    parts,
    read_cluster,
    read_parts,
    require_up,
    resize_span,
    shown,
    timings,
)

_FLEETS_ONLY = "The instance group operation is not supported: the cluster uses instance fleets."


@operation
def list_instance_groups(account: Account, request: Doc) -> Doc:
    if read_cluster(account, request["ClusterId"])["InstanceCollectionType"] != "INSTANCE_GROUP":
        raise bad_request(_FLEETS_ONLY)
    docs = sorted(read_parts(account, GROUP, request["ClusterId"]), key=lambda doc: doc["Id"])
    return listing("InstanceGroups", [shown(doc) for doc in docs], request)


@operation
def add_instance_groups(account: Account, request: Doc) -> Doc:
    cluster = changeable(account, request["JobFlowId"])
    if cluster["InstanceCollectionType"] != "INSTANCE_GROUP":
        raise invalid(_FLEETS_ONLY)
    require_up(cluster, "instance group")
    present = [group["InstanceGroupType"] for group in parts(account, GROUP, cluster)]
    if present == ["MASTER"]:
        raise invalid("Cannot add instance groups to a master only job flow.")
    docs = [checked(cluster.doc, config) for config in request["InstanceGroups"]]
    check_roles(present + [doc["InstanceGroupType"] for doc in docs])
    added = [add_part(account, GROUP, "ig", cluster, doc, "PROVISIONING") for doc in docs]
    for group in added:
        _resize(account, cluster, group)
        auto_scaling.attach(account, group)
    return {"JobFlowId": cluster.key, "ClusterArn": cluster["ClusterArn"], "InstanceGroupIds": [g.key for g in added]}


@operation
def modify_instance_groups(account: Account, request: Doc) -> Doc:
    changes = [_checked_change(account, request, change) for change in request.get("InstanceGroups", ())]
    for cluster, group, change in changes:
        doc = account.write(group)
        doc.update(pick(change, "ShrinkPolicy"))
        if "Configurations" in change:
            version = doc["ConfigurationsVersion"] + 1
            doc.update(Configurations=change["Configurations"], ConfigurationsVersion=version, _reconfigure=True)
        if "InstanceCount" in change:
            doc.update(RequestedInstanceCount=change["InstanceCount"], _resize=True)
        _take_up_work(account, cluster, group)
    return {}


def checked(cluster: Doc, config: Doc) -> Doc:
    role, market = config["InstanceRole"], config.get("Market", "ON_DEMAND")
    if role not in ("MASTER", "CORE", "TASK") or market not in ("ON_DEMAND", "SPOT"):
        raise invalid(f"Invalid instance role '{role}' or market '{market}'.")
    if "." not in config["InstanceType"]:
        raise invalid(f"Instance type '{config['InstanceType']}' is not supported.")
    if "BidPrice" in config and market != "SPOT":
        raise invalid("Attempted to set bid price for on demand instance group.")
    _check_count(role, config["InstanceCount"])
    own = configurations(config.get("Configurations", []))
    classifications.check(own)
    doc = {
        **pick(config, "Name", "BidPrice", "InstanceType", "CustomAmiId"),
        **block_devices(config, role),
        "Market": market,
        "InstanceGroupType": role,
        "RequestedInstanceCount": config["InstanceCount"],
        "RunningInstanceCount": 0,
        "Configurations": own,
        "ConfigurationsVersion": 0,
        "LastSuccessfullyAppliedConfigurations": clone(own),
        "LastSuccessfullyAppliedConfigurationsVersion": 0,
        "ShrinkPolicy": {},
    }
    if "AutoScalingPolicy" in config:
        doc["AutoScalingPolicy"] = auto_scaling.checked(cluster, doc, config["AutoScalingPolicy"])
    return doc


def check_roles(roles: list[str]) -> None:
    if roles.count("MASTER") != 1 or roles.count("CORE") > 1 or roles.count("TASK") > 48:
        raise invalid("A cluster has one master, at most one core and at most 48 task instance groups.")
    if "TASK" in roles and "CORE" not in roles:
        raise invalid("A cluster with task instances must have core instances.")


def _check_count(role: str, count: int) -> None:
    least = 0 if role == "TASK" else 1
    if count < least:
        raise invalid(f"The instance count of a {role} instance group must be at least {least}.")


def _checked_change(account: Account, request: Doc, change: Doc) -> tuple[Record, Record, Doc]:
    group = account.tables[GROUP].get(change["InstanceGroupId"])
    cluster = job_flow(account, request.get("ClusterId", group["_cluster"] if group else ""))
    if group is None or group["_cluster"] != cluster.key:
        raise invalid(f"Instance group id '{change['InstanceGroupId']}' is not valid.")
    require_up(cluster, "instance group")
    if "InstanceCount" in change:
        _check_count(group["InstanceGroupType"], change["InstanceCount"])
        if group["InstanceGroupType"] == "MASTER" and change["InstanceCount"] != group["RequestedInstanceCount"]:
            raise invalid("The instance count of a master instance group may not be modified.")
    if "Configurations" in change:
        releases.require(cluster["ReleaseLabel"], "Reconfiguration")
        change["Configurations"] = configurations(change["Configurations"])
        if change.get("ReconfigurationType") == "MERGE":
            change["Configurations"] = _merged(group["Configurations"], change["Configurations"])
    return cluster, group, change


def _merged(present: list[Doc], added: list[Doc]) -> list[Doc]:
    by_name = {entry["Classification"]: entry for entry in present}
    for entry in added:
        old = by_name.get(entry["Classification"], {"Properties": {}})
        by_name[entry["Classification"]] = {**old, **entry, "Properties": old["Properties"] | entry["Properties"]}
    return list(by_name.values())


def _take_up_work(account: Account, cluster: Record, group: Record) -> None:
    if group["status"] not in ("RUNNING", "SUSPENDED"):
        return
    asked = group.doc.pop("_resize", False)
    if asked and (group["RequestedInstanceCount"] != group["RunningInstanceCount"] or group["status"] == "SUSPENDED"):
        move(account, group, "RESIZING", "Resizing the instance group")
        _resize(account, cluster, group)
    elif group["status"] == "RUNNING" and group.doc.pop("_reconfigure", False):
        move(account, group, "RECONFIGURING", "Reconfiguring the instance group")
        _reconfigure(account, cluster, group)


def _resize(account: Account, cluster: Record, group: Record) -> None:
    def finish() -> None:
        if group["status"].startswith("TERMINAT"):
            return
        configured = [
            one["Properties"].get("dfs.replication") for one in group["LastSuccessfullyAppliedConfigurations"]
        ]
        copies = int(next(filter(None, configured), cluster.doc.get("_hdfs_replication", 0)))
        floor = min(copies, group["RunningInstanceCount"])
        if suspension:
            move(account, group, "SUSPENDED", suspension, "INSTANCE_FAILURE")
        elif group["InstanceGroupType"] == "CORE" and group["RequestedInstanceCount"] < floor:
            group.doc["RunningInstanceCount"] = floor
            message = f"Cannot shrink the core instance group below the HDFS replication factor of {floor}"
            move(account, group, "SUSPENDED", message, "VALIDATION_ERROR")
        else:
            fill(group.doc)
            move(account, group, "RUNNING")
        _take_up_work(account, cluster, group)

    suspension = account.take("emr resize suspends")
    account.after(group, resize_span(account, group.doc), finish)


def _reconfigure(account: Account, cluster: Record, group: Record) -> None:
    def finish() -> None:
        if group["status"] != "RECONFIGURING":
            return
        if not failure:
            group.doc["LastSuccessfullyAppliedConfigurations"] = wanted
            group.doc["LastSuccessfullyAppliedConfigurationsVersion"] = version
        elif group["ConfigurationsVersion"] == version:
            # EMR reverts the configurations, but ConfigurationsVersion stays higher than the last version that was
            # applied.
            group.doc["Configurations"] = clone(group["LastSuccessfullyAppliedConfigurations"])
        move(account, group, "RUNNING", failure)
        _take_up_work(account, cluster, group)

    wanted, version = clone(group["Configurations"]), group["ConfigurationsVersion"]
    failure = account.take("emr reconfiguration fails")
    account.after(group, timings(account).emr_reconfiguring, finish)
