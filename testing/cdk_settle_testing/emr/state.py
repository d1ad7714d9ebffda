"""The tables, look-ups, states and errors that the EMR operations share."""

import math
from typing import Any

from cdk_settle_testing.core.account import Account, Operations
from cdk_settle_testing.core.paging import page
from cdk_settle_testing.core.records import Doc, Record, public
from cdk_settle_testing.core.timings import Span
from cdk_settle_testing.emr.assumptions import EmrAssumptions
from cdk_settle_testing.emr.timings import EmrTimings
from cdk_settle_testing.errors import AwsError

operation = Operations()

CLUSTER = "emr cluster"
GROUP = "emr instance group"
FLEET = "emr instance fleet"
STEP = "emr step"
SECURITY_CONFIGURATION = "emr security configuration"
BAD_REQUEST = "InvalidRequestException"
VALIDATION = "ValidationException"
UP = ("RUNNING", "WAITING")
TERMINATED = ("TERMINATED", "TERMINATED_WITH_ERRORS")
ENDING = ("TERMINATING", *TERMINATED)


def timings(account: Account) -> EmrTimings:
    return account.timings_of(EmrTimings)


def assumptions(account: Account) -> EmrAssumptions:
    return account.assumptions_of(EmrAssumptions)


def invalid(message: str) -> AwsError:
    return AwsError(VALIDATION, message)


def bad_request(message: str) -> AwsError:
    return AwsError(BAD_REQUEST, message)


def read_cluster(account: Account, cluster_id: str) -> Doc:
    doc = account.read(account.tables[CLUSTER].get(cluster_id))
    if doc is None:
        raise bad_request(f"Cluster id '{cluster_id}' is not valid.")
    return doc


def job_flow(account: Account, cluster_id: str) -> Record:
    if cluster := account.tables[CLUSTER].get(cluster_id):
        return cluster
    raise invalid("Specified job flow ID not valid")


def changeable(account: Account, cluster_id: str, code: str = VALIDATION) -> Record:
    """Return a cluster that can still be modified.

    Older operations fail with ValidationException, newer with `code`.
    """
    if code == BAD_REQUEST and cluster_id not in account.tables[CLUSTER]:
        raise bad_request(f"Cluster id '{cluster_id}' is not valid.")
    cluster = job_flow(account, cluster_id)
    if cluster["status"] in ENDING:
        raise AwsError(code, "A job flow that is shutting down, terminated, or finished may not be modified.")
    return cluster


def require_up(cluster: Record, what: str) -> None:
    if cluster["status"] not in UP:
        raise invalid(f"An {what} may only be modified when the cluster is running or waiting.")


def parts(account: Account, kind: str, cluster: Record) -> list[Record]:
    return [record for record in account.tables[kind].values() if record["_cluster"] == cluster.key]


def read_parts(account: Account, kind: str, cluster_id: str) -> list[Doc]:
    read_cluster(account, cluster_id)
    return [doc for doc in account.read_all(kind) if doc["_cluster"] == cluster_id]


def add_part(account: Account, kind: str, prefix: str, cluster: Record, doc: Doc, state: str) -> Record:
    part_id = f"{prefix}-{account.token(13)}"
    record = account.add(kind, part_id, {**doc, "Id": part_id, "_cluster": cluster.key, "_caller": account.caller})
    move(account, record, state)
    return record


def move(account: Account, record: Record, state: str, message: str | None = None, code: str | None = None) -> None:
    doc = account.write(record)
    doc["_reason"] = public({"Code": code, "Message": message})
    timeline = doc.setdefault("_timeline", {"CreationDateTime": account.timestamp()})
    if state in UP:
        timeline.setdefault("StartDateTime" if record.kind == STEP else "ReadyDateTime", account.timestamp())
    elif state in (*TERMINATED, "COMPLETED", "FAILED", "CANCELLED"):
        timeline["EndDateTime"] = account.timestamp()
    doc.setdefault("_made_in", account.deploy_number if account.caller else None)
    account.enter(record, state)


def shown(doc: Doc) -> Doc:
    status = {"State": doc["status"], "StateChangeReason": doc["_reason"], "Timeline": doc["_timeline"]}
    return {**public(doc, "status"), "Status": status | public(doc.get("_failure", {}))}


def listing(field: str, items: list[Any], request: Doc) -> Doc:
    return page(field, items, request, error=BAD_REQUEST, size=50, token="Marker")


def running_in(pool: Doc) -> int:
    return sum(
        pool.get(key, 0) for key in ("RunningInstanceCount", "ProvisionedOnDemandCapacity", "ProvisionedSpotCapacity")
    )


def nodes_for(pool: Doc, capacity: int) -> int:
    """Return how many nodes provide a capacity. A fleet's capacity units are filled with its first instance type."""
    first: Doc = next(iter(pool.get("InstanceTypeSpecifications", ())), {})
    return math.ceil(capacity / int(first.get("WeightedCapacity", 1)))


def resize_span(account: Account, pool: Doc) -> Span:
    """Return how long a resize takes. A shrink of busy nodes waits for YARN to drain them, by default for an hour."""
    wanted = sum(pool.get(key, 0) for key in ("RequestedInstanceCount", "TargetOnDemandCapacity", "TargetSpotCapacity"))
    if wanted < running_in(pool) and account.take("emr nodes are busy"):
        return float(pool.get("ShrinkPolicy", {}).get("DecommissionTimeout", 3600))
    return timings(account).emr_resizing


def block_devices(config: Doc, role: str) -> Doc:
    """Return the EBS settings as EMR describes them, with one entry for each volume and no count."""
    ebs = config.get("EbsConfiguration", {})
    volumes = [
        entry["VolumeSpecification"]
        for entry in ebs.get("EbsBlockDeviceConfigs", ())
        for _ in range(entry.get("VolumesPerInstance", 1))
    ]
    if len(volumes) > 25:
        raise invalid("An instance can have at most 25 EBS volumes.")
    if role == "CORE" and any(volume["SizeInGB"] < 5 for volume in volumes):
        raise invalid("The EBS volumes on core nodes cannot be less than 5 GB.")
    # EMR attaches these default volumes to instance types that have no instance store.
    volumes = volumes or [{"VolumeType": "gp2", "SizeInGB": 32}] * 2
    devices = [
        {"VolumeSpecification": volume, "Device": f"/dev/sd{chr(ord('b') + index)}"}
        for index, volume in enumerate(volumes)
    ]
    return {"EbsBlockDevices": devices, "EbsOptimized": ebs.get("EbsOptimized")}


def configurations(given: list[Doc]) -> list[Doc]:
    """Validate configurations, and return them as EMR describes them, with `Properties` on every level."""
    names = [entry.get("Classification") for entry in given]
    if not all(names):
        raise invalid("Classification 'null' is not valid.")
    if len(set(names)) < len(names):
        raise invalid("A classification can appear only once in a list of configurations.")
    return [
        public({"Properties": {}, **entry, "Configurations": configurations(entry.get("Configurations", [])) or None})
        for entry in given
    ]
