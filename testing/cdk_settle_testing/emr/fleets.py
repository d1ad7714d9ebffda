"""The EMR operations on instance fleets. A fleet's resizes and reconfigurations run one at a time.

AWS does not document when ListInstanceFleets shows new configurations, or what an empty list of configurations does.
Here they show before the fleet is RECONFIGURING, unless `Assumptions` says otherwise, and an empty list changes
nothing.
"""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, deep_copy, pick_keys, without_internal_fields
from cdk_settle_testing.emr import releases
from cdk_settle_testing.emr.lifecycle import set_running_capacity
from cdk_settle_testing.emr.state import (
    FLEET,
    INVALID_REQUEST_EXCEPTION,
    add_cluster_child,
    as_response,
    assumptions,
    block_devices,
    cluster_children,
    configurations,
    invalid_request,
    list_page,
    modifiable_cluster,
    operation,
    read_cluster,
    read_cluster_children,
    require_ready,
    resize_duration,
    set_state,
    timings,
    validation_error,
)

_TARGET_CAPACITY_KEYS = ("TargetOnDemandCapacity", "TargetSpotCapacity")
_RECONFIGURATION_DELAY_FRACTION = 0.25  # A reconfiguration starts after this fraction of its shortest duration.
_USES_GROUPS_MESSAGE = "The instance fleet operation is not supported: the cluster uses instance groups."


@operation
def list_instance_fleets(account: Account, request: JsonDict) -> JsonDict:
    if read_cluster(account, request["ClusterId"])["InstanceCollectionType"] != "INSTANCE_FLEET":
        raise invalid_request(_USES_GROUPS_MESSAGE)
    docs = sorted(read_cluster_children(account, FLEET, request["ClusterId"]), key=lambda doc: doc["Id"])
    if not assumptions(account).emr_fleet_configurations_show_at_once:
        docs = [{**doc, "InstanceTypeSpecifications": _applied_instance_types(doc)} for doc in docs]
    return list_page("InstanceFleets", [as_response(doc) for doc in docs], request)


@operation
def add_instance_fleet(account: Account, request: JsonDict) -> JsonDict:
    cluster = _cluster_with_fleets(account, request)
    doc = validated(request["InstanceFleet"])
    check_roles(
        [fleet["InstanceFleetType"] for fleet in cluster_children(account, FLEET, cluster)] + [doc["InstanceFleetType"]]
    )
    fleet = add_cluster_child(account, FLEET, "if", cluster, doc, "PROVISIONING")
    _resize(account, fleet)
    return {"ClusterId": cluster.key, "ClusterArn": cluster["ClusterArn"], "InstanceFleetId": fleet.key}


@operation
def modify_instance_fleet(account: Account, request: JsonDict) -> JsonDict:
    cluster, change = _cluster_with_fleets(account, request), request["InstanceFleet"]
    fleet = account.tables[FLEET].get(change["InstanceFleetId"])
    if fleet is None or fleet["_cluster"] != cluster.key:
        raise invalid_request(f"Instance fleet id '{change['InstanceFleetId']}' is not valid.")
    targets = pick_keys(change, *_TARGET_CAPACITY_KEYS)
    if len(targets) == 1 or len(change) == 1:
        raise validation_error(
            f"The instance fleet ({fleet.key}) should have both targetOnDemandCapacity and "
            "targetSpotCapacity specified."
        )
    if targets and fleet["InstanceFleetType"] == "MASTER":
        raise validation_error("The capacity of a master instance fleet may not be modified.")
    _check_capacity({**fleet.doc, **targets}, may_be_empty=fleet["InstanceFleetType"] == "TASK")
    update = {**targets, **_options(account, fleet, change)}
    if "InstanceTypeConfigs" in change:
        update |= _instance_type_update(
            cluster, fleet, _specifications(change["InstanceTypeConfigs"], fleet["InstanceFleetType"])
        )
    _check_strategies({**fleet.doc, **update})
    resizes = bool(targets) and (
        targets != pick_keys(fleet.doc, *_TARGET_CAPACITY_KEYS) or fleet["status"] == "SUSPENDED"
    )
    if resizes and fleet["status"] in ("RUNNING", "SUSPENDED", "RECONFIGURING"):
        update["_resize"] = True
    account.edit_record(fleet).update(update)
    if resizes:
        _start_pending_change(account, fleet)
    if "_reconfigure" in update:
        span = timings(account).emr_reconfiguring
        queued = _RECONFIGURATION_DELAY_FRACTION * (span[0] if isinstance(span, tuple) else span)
        account.schedule_transition(fleet, queued, lambda: _start_pending_change(account, fleet))
    return {}


def validated(config: JsonDict) -> JsonDict:
    doc = {
        **dict.fromkeys((*_TARGET_CAPACITY_KEYS, "ProvisionedOnDemandCapacity", "ProvisionedSpotCapacity"), 0),
        **without_internal_fields(config, "InstanceTypeConfigs"),
        **_upper_case_strategies(pick_keys(config, "LaunchSpecifications")),
        "InstanceTypeSpecifications": _specifications(
            config.get("InstanceTypeConfigs", []), config["InstanceFleetType"]
        ),
    }
    # A new fleet must have some capacity, although an existing fleet can be resized to zero.
    _check_capacity(doc, may_be_empty=False)
    _check_strategies(doc)
    return doc


def check_roles(roles: list[str]) -> None:
    if sorted(roles) not in (["MASTER"], ["CORE", "MASTER"], ["CORE", "MASTER", "TASK"]):
        raise validation_error(
            "A cluster has one master fleet, at most one core fleet, and with that at most one task fleet."
        )


def _cluster_with_fleets(account: Account, request: JsonDict) -> ResourceRecord:
    cluster = modifiable_cluster(account, request["ClusterId"], INVALID_REQUEST_EXCEPTION)
    if cluster["InstanceCollectionType"] != "INSTANCE_FLEET":
        raise invalid_request(_USES_GROUPS_MESSAGE)
    require_ready(cluster, "instance fleet")
    return cluster


def _check_capacity(doc: JsonDict, *, may_be_empty: bool) -> None:
    targets = [doc[field] for field in _TARGET_CAPACITY_KEYS]
    if not may_be_empty and not any(targets):
        raise validation_error(
            "At least one of targetOnDemandCapacity and targetSpotCapacity should be greater than 0."
        )
    if doc["InstanceFleetType"] == "MASTER" and all(targets):
        raise validation_error(
            "A master instance fleet can have only one of targetOnDemandCapacity and targetSpotCapacity."
        )


def _upper_case_strategies(specifications: JsonDict) -> JsonDict:
    """Convert allocation strategies to upper case, such as CAPACITY_OPTIMIZED, in which Terraform found EMR returns
    them.
    """
    return {
        key: _upper_case_strategies(value)
        if isinstance(value, dict)
        else value.upper().replace("-", "_")
        if key == "AllocationStrategy"
        else value
        for key, value in specifications.items()
    }


def _check_strategies(doc: JsonDict) -> None:
    has_priority = any("Priority" in one for one in doc["InstanceTypeSpecifications"])
    for member, longest in (("LaunchSpecifications", 1440), ("ResizeSpecifications", 10_080)):
        for specification in doc.get(member, {}).values():
            if not 5 <= specification.get("TimeoutDurationMinutes", 5) <= longest:
                raise validation_error(f"TimeoutDurationMinutes must be between 5 and {longest}.")
            if specification.get("AllocationStrategy", "").lower().endswith("prioritized") and not has_priority:
                raise validation_error(
                    "A prioritized allocation strategy needs a priority on at least one instance type."
                )


def _specifications(configs: list[JsonDict], role: str) -> list[JsonDict]:
    if not 1 <= len(configs) <= 30:
        raise validation_error("An instance fleet must have between 1 and 30 instance type configurations.")
    if len({config["InstanceType"] for config in configs}) < len(configs):
        raise validation_error("An instance type can appear only once in an instance fleet.")
    specifications = []
    for config in configs:
        price = pick_keys(config, "BidPrice", "BidPriceAsPercentageOfOnDemandPrice")
        if len(price) > 1:
            raise validation_error("Specify at most one of bidPrice or bidPriceAsPercentageOfOnDemandPrice value.")
        specification = {
            "WeightedCapacity": 1,
            **(price or {"BidPriceAsPercentageOfOnDemandPrice": 100.0}),
            **config,
            **block_devices(config, role),
            "Configurations": configurations(config.get("Configurations", [])) or None,
        }
        specifications.append(without_internal_fields(specification, "EbsConfiguration"))
    return specifications


def _options(account: Account, fleet: ResourceRecord, change: JsonDict) -> JsonDict:
    options = pick_keys(change, "ResizeSpecifications", "Context")
    if options.get("Context") == "" and not assumptions(account).emr_empty_context_clears:
        del options["Context"]
    if "ResizeSpecifications" in options and not assumptions(account).emr_resize_specifications_are_overwritten:
        held, sent = fleet.doc.get("ResizeSpecifications", {}), options["ResizeSpecifications"]
        options["ResizeSpecifications"] = {key: held.get(key, {}) | sent.get(key, {}) for key in held | sent}
    return options


def _applied_instance_types(fleet: JsonDict) -> list[JsonDict]:
    """Return the fleet's instance types, with the configurations of the last reconfiguration that succeeded."""
    types: list[JsonDict] = fleet["InstanceTypeSpecifications"]
    if "_stable" not in fleet:
        return types
    return [
        without_internal_fields({**one, "Configurations": fleet["_stable"].get(one["InstanceType"])}) for one in types
    ]


def _instance_type_update(cluster: ResourceRecord, fleet: ResourceRecord, specifications: list[JsonDict]) -> JsonDict:
    """Return the update that replaces a fleet's instance types.

    A type that is sent without configurations keeps its own.
    """
    present = _configurations_by_type(fleet)
    update: JsonDict = {"InstanceTypeSpecifications": specifications}
    if any("Configurations" in one for one in specifications):
        releases.require(cluster["ReleaseLabel"], "Reconfiguration")
        if present.keys() - {one["InstanceType"] for one in specifications}:
            raise validation_error("A reconfiguration request must include all instance types of the instance fleet.")
        update |= {"_reconfigure": True, "_stable": fleet.doc.get("_stable", present)}
    for one in specifications:
        if "Configurations" not in one and (kept := present.get(one["InstanceType"])):
            one["Configurations"] = kept
    return update


def _configurations_by_type(fleet: ResourceRecord) -> JsonDict:
    return {one["InstanceType"]: deep_copy(one.get("Configurations")) for one in fleet["InstanceTypeSpecifications"]}


def _start_pending_change(account: Account, fleet: ResourceRecord) -> None:
    if fleet["status"] not in ("RUNNING", "SUSPENDED"):
        return
    if fleet.doc.pop("_resize", False):
        set_state(account, fleet, "RESIZING", "Resizing the instance fleet")
        _resize(account, fleet)
    elif fleet.doc.pop("_reconfigure", False):
        set_state(account, fleet, "RECONFIGURING", "Reconfiguring the instance fleet")
        _reconfigure(account, fleet)


def _reconfigure(account: Account, fleet: ResourceRecord) -> None:
    def finish() -> None:
        if fleet["status"] != "RECONFIGURING":
            return
        if not failure:
            fleet.doc["_stable"] = wanted
        elif "_reconfigure" not in fleet.doc:
            fleet.doc["InstanceTypeSpecifications"] = _applied_instance_types(fleet.doc)
        set_state(account, fleet, "RUNNING", failure)
        _start_pending_change(account, fleet)

    wanted, failure = _configurations_by_type(fleet), account.take_injected_fault("emr reconfiguration fails")
    account.schedule_transition(fleet, timings(account).emr_reconfiguring, finish)


def _resize(account: Account, fleet: ResourceRecord) -> None:
    def finish() -> None:
        if fleet["status"].startswith("TERMINAT"):
            return
        if suspension:
            set_state(account, fleet, "SUSPENDED", suspension, "INSTANCE_FAILURE")
        else:
            set_running_capacity(fleet.doc)
            set_state(account, fleet, "RUNNING")
        _start_pending_change(account, fleet)

    suspension = account.take_injected_fault("emr resize suspends")
    account.schedule_transition(fleet, resize_duration(account, fleet.doc), finish)
