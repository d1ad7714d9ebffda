"""The EMR operations on managed scaling policies and auto-termination policies."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, public
from cdk_settle_testing.emr import auto_scaling, releases
from cdk_settle_testing.emr.state import (
    GROUP,
    assumptions,
    changeable,
    invalid,
    operation,
    parts,
    read_cluster,
)


@operation
def put_auto_termination_policy(account: Account, request: Doc) -> Doc:
    cluster = changeable(account, request["ClusterId"])
    policy = checked_auto_termination(account, cluster.doc, request.get("AutoTerminationPolicy", {}))
    account.write(cluster)["_auto_termination"] = policy
    return {}


@operation
def get_auto_termination_policy(account: Account, request: Doc) -> Doc:
    doc = read_cluster(account, request["ClusterId"])
    releases.require(doc["ReleaseLabel"], "Auto-termination")
    return public({"AutoTerminationPolicy": doc.get("_auto_termination")})


@operation
def remove_auto_termination_policy(account: Account, request: Doc) -> Doc:
    cluster = changeable(account, request["ClusterId"])
    releases.require(cluster["ReleaseLabel"], "Auto-termination")
    account.write(cluster)["_auto_termination"] = None
    return {}


@operation
def put_managed_scaling_policy(account: Account, request: Doc) -> Doc:
    cluster = changeable(account, request["ClusterId"])
    groups = [group.doc for group in parts(account, GROUP, cluster)]
    policy = checked_managed_scaling(cluster.doc, request["ManagedScalingPolicy"], groups)
    account.write(cluster)["_managed_scaling"] = policy
    return {}


@operation
def get_managed_scaling_policy(account: Account, request: Doc) -> Doc:
    return public({"ManagedScalingPolicy": read_cluster(account, request["ClusterId"]).get("_managed_scaling")})


@operation
def remove_managed_scaling_policy(account: Account, request: Doc) -> Doc:
    account.write(changeable(account, request["ClusterId"]))["_managed_scaling"] = None
    return {}


def checked_auto_termination(account: Account, cluster: Doc, policy: Doc) -> Doc:
    releases.require(cluster["ReleaseLabel"], "Auto-termination")
    # The EMR guide says that Trino does not support auto-termination, but terraform-aws-emr's examples use both.
    unsupported = (one["Name"].lower().startswith(("trino", "presto", "hbase")) for one in cluster["Applications"])
    if any(unsupported) and not assumptions(account).emr_idle_timeout_goes_with_trino:
        raise invalid("An auto-termination policy is not supported with Trino, Presto or HBase.")
    timeout = policy.get("IdleTimeout", 3600)
    if not 60 <= timeout <= 604_800:
        raise invalid("The idle timeout must be between 60 and 604800 seconds.")
    return {"IdleTimeout": timeout}


def checked_managed_scaling(cluster: Doc, policy: Doc, nodes: list[Doc]) -> Doc:
    releases.require(cluster["ReleaseLabel"], "Managed scaling")
    if mistake := _scaling_mistake(cluster, policy.get("ComputeLimits"), nodes):
        raise invalid(f"Invalid configuration for managed scaling. {mistake}")
    if any(map(auto_scaling.is_attached, nodes)):
        raise invalid(auto_scaling.EXCLUSIVE)
    if policy.get("ScalingStrategy") == "ADVANCED":
        releases.require(cluster["ReleaseLabel"], "Advanced scaling")
        if policy.setdefault("UtilizationPerformanceIndex", 50) not in (1, 25, 50, 75, 100):
            raise invalid("UtilizationPerformanceIndex must be 1, 25, 50, 75 or 100.")
    elif "UtilizationPerformanceIndex" in policy:
        raise invalid("UtilizationPerformanceIndex can be set only with the ADVANCED scaling strategy.")
    return policy


def _scaling_mistake(cluster: Doc, limits: Doc | None, nodes: list[Doc]) -> str | None:
    if limits is None:
        return "ComputeLimits is required."
    fleets = cluster["InstanceCollectionType"] == "INSTANCE_FLEET"
    units = ("InstanceFleetUnits",) if fleets else ("Instances", "VCPU")
    if limits["UnitType"] not in units:
        return f"The unit type of this cluster must be {' or '.join(units)}."
    most: int = limits["MaximumCapacityUnits"]
    if not 1 <= limits["MinimumCapacityUnits"] <= most:
        return "MinimumCapacityUnits must be at least 1 and at most MaximumCapacityUnits."
    on_demand, core = limits.get("MaximumOnDemandCapacityUnits", most), limits.get("MaximumCoreCapacityUnits", 0)
    if max(on_demand, core) > most:
        return "The On-Demand and core limits must be less than or equal to MaximumCapacityUnits."
    if core > on_demand and any(n.get("InstanceGroupType") == "CORE" and n["Market"] == "ON_DEMAND" for n in nodes):
        return (
            "If you select On-Demand market type for core nodes in a cluster with instance groups, "
            "MaximumCoreCapacityUnits must be less than or equal to MaximumOnDemandCapacityUnits."
        )
    return None
