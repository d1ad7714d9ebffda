"""The EMR operations on instance fleets. A fleet's resizes and reconfigurations run one at a time.

AWS does not document when ListInstanceFleets shows new configurations, or what an empty list of configurations does.
Here they show before the fleet is RECONFIGURING, unless `Assumptions` says otherwise, and an empty list changes
nothing.
"""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, Record, clone, pick, public
from cdk_settle_testing.emr import releases
from cdk_settle_testing.emr.lifecycle import fill
from cdk_settle_testing.emr.state import (
    BAD_REQUEST,
    FLEET,
    add_part,
    assumptions,
    bad_request,
    block_devices,
    changeable,
    configurations,
    invalid,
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

_TARGETS = ("TargetOnDemandCapacity", "TargetSpotCapacity")
_QUEUED_SHARE = 0.25  # A reconfiguration starts after this fraction of its shortest duration.
_GROUPS_ONLY = "The instance fleet operation is not supported: the cluster uses instance groups."


@operation
def list_instance_fleets(account: Account, request: Doc) -> Doc:
    if read_cluster(account, request["ClusterId"])["InstanceCollectionType"] != "INSTANCE_FLEET":
        raise bad_request(_GROUPS_ONLY)
    docs = sorted(read_parts(account, FLEET, request["ClusterId"]), key=lambda doc: doc["Id"])
    if not assumptions(account).emr_fleet_configurations_show_at_once:
        docs = [{**doc, "InstanceTypeSpecifications": _types_in_force(doc)} for doc in docs]
    return listing("InstanceFleets", [shown(doc) for doc in docs], request)


@operation
def add_instance_fleet(account: Account, request: Doc) -> Doc:
    cluster = _cluster_with_fleets(account, request)
    doc = checked(request["InstanceFleet"])
    check_roles([fleet["InstanceFleetType"] for fleet in parts(account, FLEET, cluster)] + [doc["InstanceFleetType"]])
    fleet = add_part(account, FLEET, "if", cluster, doc, "PROVISIONING")
    _resize(account, fleet)
    return {"ClusterId": cluster.key, "ClusterArn": cluster["ClusterArn"], "InstanceFleetId": fleet.key}


@operation
def modify_instance_fleet(account: Account, request: Doc) -> Doc:
    cluster, change = _cluster_with_fleets(account, request), request["InstanceFleet"]
    fleet = account.tables[FLEET].get(change["InstanceFleetId"])
    if fleet is None or fleet["_cluster"] != cluster.key:
        raise bad_request(f"Instance fleet id '{change['InstanceFleetId']}' is not valid.")
    targets = pick(change, *_TARGETS)
    if len(targets) == 1 or len(change) == 1:
        raise invalid(
            f"The instance fleet ({fleet.key}) should have both targetOnDemandCapacity and "
            "targetSpotCapacity specified."
        )
    if targets and fleet["InstanceFleetType"] == "MASTER":
        raise invalid("The capacity of a master instance fleet may not be modified.")
    _check_capacity({**fleet.doc, **targets}, may_be_empty=fleet["InstanceFleetType"] == "TASK")
    update = {**targets, **_options(account, fleet, change)}
    if "InstanceTypeConfigs" in change:
        update |= _retyped(cluster, fleet, _specifications(change["InstanceTypeConfigs"], fleet["InstanceFleetType"]))
    _check_strategies({**fleet.doc, **update})
    resizes = bool(targets) and (targets != pick(fleet.doc, *_TARGETS) or fleet["status"] == "SUSPENDED")
    if resizes and fleet["status"] in ("RUNNING", "SUSPENDED", "RECONFIGURING"):
        update["_resize"] = True
    account.write(fleet).update(update)
    if resizes:
        _take_up_work(account, fleet)
    if "_reconfigure" in update:
        span = timings(account).emr_reconfiguring
        queued = _QUEUED_SHARE * (span[0] if isinstance(span, tuple) else span)
        account.after(fleet, queued, lambda: _take_up_work(account, fleet))
    return {}


def checked(config: Doc) -> Doc:
    doc = {
        **dict.fromkeys((*_TARGETS, "ProvisionedOnDemandCapacity", "ProvisionedSpotCapacity"), 0),
        **public(config, "InstanceTypeConfigs"),
        **_in_capitals(pick(config, "LaunchSpecifications")),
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
        raise invalid("A cluster has one master fleet, at most one core fleet, and with that at most one task fleet.")


def _cluster_with_fleets(account: Account, request: Doc) -> Record:
    cluster = changeable(account, request["ClusterId"], BAD_REQUEST)
    if cluster["InstanceCollectionType"] != "INSTANCE_FLEET":
        raise bad_request(_GROUPS_ONLY)
    require_up(cluster, "instance fleet")
    return cluster


def _check_capacity(doc: Doc, *, may_be_empty: bool) -> None:
    targets = [doc[field] for field in _TARGETS]
    if not may_be_empty and not any(targets):
        raise invalid("At least one of targetOnDemandCapacity and targetSpotCapacity should be greater than 0.")
    if doc["InstanceFleetType"] == "MASTER" and all(targets):
        raise invalid("A master instance fleet can have only one of targetOnDemandCapacity and targetSpotCapacity.")


def _in_capitals(specifications: Doc) -> Doc:
    """Convert allocation strategies to upper case, such as CAPACITY_OPTIMIZED, in which Terraform found EMR returns
    them.
    """
    return {
        key: _in_capitals(value)
        if isinstance(value, dict)
        else value.upper().replace("-", "_")
        if key == "AllocationStrategy"
        else value
        for key, value in specifications.items()
    }


def _check_strategies(doc: Doc) -> None:
    has_priority = any("Priority" in one for one in doc["InstanceTypeSpecifications"])
    for member, longest in (("LaunchSpecifications", 1440), ("ResizeSpecifications", 10_080)):
        for specification in doc.get(member, {}).values():
            if not 5 <= specification.get("TimeoutDurationMinutes", 5) <= longest:
                raise invalid(f"TimeoutDurationMinutes must be between 5 and {longest}.")
            if specification.get("AllocationStrategy", "").lower().endswith("prioritized") and not has_priority:
                raise invalid("A prioritized allocation strategy needs a priority on at least one instance type.")


def _specifications(configs: list[Doc], role: str) -> list[Doc]:
    if not 1 <= len(configs) <= 30:
        raise invalid("An instance fleet must have between 1 and 30 instance type configurations.")
    if len({config["InstanceType"] for config in configs}) < len(configs):
        raise invalid("An instance type can appear only once in an instance fleet.")
    specifications = []
    for config in configs:
        price = pick(config, "BidPrice", "BidPriceAsPercentageOfOnDemandPrice")
        if len(price) > 1:
            raise invalid("Specify at most one of bidPrice or bidPriceAsPercentageOfOnDemandPrice value.")
        specification = {
            "WeightedCapacity": 1,
            **(price or {"BidPriceAsPercentageOfOnDemandPrice": 100.0}),
            **config,
            **block_devices(config, role),
            "Configurations": configurations(config.get("Configurations", [])) or None,
        }
        specifications.append(public(specification, "EbsConfiguration"))
    return specifications


def _options(account: Account, fleet: Record, change: Doc) -> Doc:
    options = pick(change, "ResizeSpecifications", "Context")
    if options.get("Context") == "" and not assumptions(account).emr_empty_context_clears:
        del options["Context"]
    if "ResizeSpecifications" in options and not assumptions(account).emr_resize_specifications_are_overwritten:
        held, sent = fleet.doc.get("ResizeSpecifications", {}), options["ResizeSpecifications"]
        options["ResizeSpecifications"] = {key: held.get(key, {}) | sent.get(key, {}) for key in held | sent}
    return options


def _types_in_force(fleet: Doc) -> list[Doc]:
    """Return the fleet's instance types, with the configurations of the last reconfiguration that succeeded."""
    types: list[Doc] = fleet["InstanceTypeSpecifications"]
    if "_stable" not in fleet:
        return types
    return [public({**one, "Configurations": fleet["_stable"].get(one["InstanceType"])}) for one in types]


def _retyped(cluster: Record, fleet: Record, specifications: list[Doc]) -> Doc:
    """Return the update that replaces a fleet's instance types.

    A type that is sent without configurations keeps its own.
    """
    present = _configurations_by_type(fleet)
    update: Doc = {"InstanceTypeSpecifications": specifications}
    if any("Configurations" in one for one in specifications):
        releases.require(cluster["ReleaseLabel"], "Reconfiguration")
        if present.keys() - {one["InstanceType"] for one in specifications}:
            raise invalid("A reconfiguration request must include all instance types of the instance fleet.")
        update |= {"_reconfigure": True, "_stable": fleet.doc.get("_stable", present)}
    for one in specifications:
        if "Configurations" not in one and (kept := present.get(one["InstanceType"])):
            one["Configurations"] = kept
    return update


def _configurations_by_type(fleet: Record) -> Doc:
    return {one["InstanceType"]: clone(one.get("Configurations")) for one in fleet["InstanceTypeSpecifications"]}


def _take_up_work(account: Account, fleet: Record) -> None:
    if fleet["status"] not in ("RUNNING", "SUSPENDED"):
        return
    if fleet.doc.pop("_resize", False):
        move(account, fleet, "RESIZING", "Resizing the instance fleet")
        _resize(account, fleet)
    elif fleet.doc.pop("_reconfigure", False):
        move(account, fleet, "RECONFIGURING", "Reconfiguring the instance fleet")
        _reconfigure(account, fleet)


def _reconfigure(account: Account, fleet: Record) -> None:
    def finish() -> None:
        if fleet["status"] != "RECONFIGURING":
            return
        if not failure:
            fleet.doc["_stable"] = wanted
        elif "_reconfigure" not in fleet.doc:
            fleet.doc["InstanceTypeSpecifications"] = _types_in_force(fleet.doc)
        move(account, fleet, "RUNNING", failure)
        _take_up_work(account, fleet)

    wanted, failure = _configurations_by_type(fleet), account.take("emr reconfiguration fails")
    account.after(fleet, timings(account).emr_reconfiguring, finish)


def _resize(account: Account, fleet: Record) -> None:
    def finish() -> None:
        if fleet["status"].startswith("TERMINAT"):
            return
        if suspension:
            move(account, fleet, "SUSPENDED", suspension, "INSTANCE_FAILURE")
        else:
            fill(fleet.doc)
            move(account, fleet, "RUNNING")
        _take_up_work(account, fleet)

    suspension = account.take("emr resize suspends")
    account.after(fleet, resize_span(account, fleet.doc), finish)
