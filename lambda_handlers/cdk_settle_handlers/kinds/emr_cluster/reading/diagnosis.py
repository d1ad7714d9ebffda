"""Explains why a cluster ended or a step failed, from what EMR tells beside the state."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import datetime

from ....aws.errors import ignoring
from ....model.wording import abbreviate
from ....runtime.diagnosis import Diagnosis, SuggestedFix, suggested_fix
from .details import GIVEN_UP, Described, Details, name_of, reason_of

SUGGESTED_FIXES = (
    SuggestedFix(
        r"DOWNLOAD_FAILED|FILE_NOT_FOUND|attempting to download",
        "Check that the script exists, that the instance role may read it, and that the subnet has a route to S3.",
    ),
    SuggestedFix(r"INSUFFICIENT_DISK_SPACE", "Give the nodes a larger root_volume_size."),
    SuggestedFix(
        r"HIVE_METASTORE", "Check the metastore's address and password, and that the nodes may connect to it."
    ),
    SuggestedFix(
        r"quota|(Vcpu|Instance|Volume)LimitExceeded|MaxSpotInstanceCountExceeded|vCPU limit",
        "Raise that EC2 quota in Service Quotas, or ask for fewer or smaller nodes.",
    ),
    SuggestedFix(
        r"InsufficientFreeAddresses|(enough|insufficient) (free|available) (IP )?addresses",
        "The subnet has too few free addresses. Choose a larger one in vpc_subnets, or ask for fewer nodes.",
    ),
    SuggestedFix(
        r"INSUFFICIENT_CAPACITY|SPOT_(NO_CAPACITY|PRICE)|(insufficient|out of|no)[\w ]{0,20}capacity|Spot price"
        r"|Provisioning Amazon EC2 capacity",
        "EC2 has too little of that instance type in this zone, or at this price. Use fleets with several types and "
        "subnets, or On-Demand nodes, or try again later.",
    ),
    SuggestedFix(
        r"INSTANCE_TYPE_NOT_SUPPORTED|instance type .*not supported",
        "Choose an instance type that this release and zone offer: see `aws emr list-supported-instance-types`.",
    ),
    SuggestedFix(
        r"service ?role|insufficient \w* ?permissions|not authorized to perform",
        "Give the service_role what the reason names, and check its permissions boundary and the account's service "
        "control policies.",
    ),
    SuggestedFix(r"INVALID_SSH_KEY_NAME|key ?pair", "Check that the key_pair exists in this Region."),
    SuggestedFix(
        r"\bsubnet\b|NOT_FROM_ONE_VPC",
        "Check that the subnets and security groups are in one VPC, and that a private subnet reaches S3 through a "
        "gateway endpoint or a NAT gateway.",
    ),
)
RESIZE_FIX = "Check EC2 quotas, the subnet's free addresses and the bootstrap actions, or ask for another size."
_NO_LOGS = "The cluster has no log_uri, so its output is not in S3: set one to keep it."
_ENDED_BY_STEPS = ("ALL_STEPS_COMPLETED", "STEP_FAILURE")
_ERRORS_SHOWN = 3
"""Of up to ten. An answer to CloudFormation has 4,096 bytes."""


def diagnose(details: Details) -> Diagnosis | None:
    live = details.live
    code = live.described["Status"].get("StateChangeReason", {}).get("Code")
    if code == "USER_REQUEST":
        return None
    if live.is_deleting_or_deleted and code not in _ENDED_BY_STEPS:
        return _of_cluster(details)
    pools = [] if live.is_deleting_or_deleted else [*details.groups, *details.fleets.values()]
    for pool in pools:
        if (state := pool["Status"]["State"]) in GIVEN_UP:
            reason = reason_of(pool) or "no reason given"
            return Diagnosis(
                f"{name_of(pool)} is {state} ({reason}).", suggested_fix(SUGGESTED_FIXES, reason, RESIZE_FIX)
            )
    step = next(details.steps("FAILED"), None)
    return of_step(live.described, step) if step else None


def of_step(cluster: Described, step: Described) -> Diagnosis:
    """FailureDetails' Message is left out: it is an excerpt of the log."""
    status, named = step["Status"], f"Step {step['Name']} ({step['Id']})"
    failure = status.get("FailureDetails", {})
    reason = failure.get("Reason", "").rstrip(".") or reason_of(step) or "no reason given"
    if status["State"] != "FAILED":
        return Diagnosis(f"{named} is {status['State']} ({reason}).", "Deploy again to run it.", when=_end_of(step))
    logs = step.get("LogUri") or cluster.get("LogUri")
    log = failure.get("LogFile") or (logs and f"{logs.rstrip('/')}/{cluster['Id']}/steps/{step['Id']}")
    if not log:
        return Diagnosis(f"{named} failed: {reason}.", _NO_LOGS, when=_end_of(step))
    return Diagnosis(f"{named} failed: {reason}.", "Fix the step, then deploy again.", _stderr(log), _end_of(step))


def _of_cluster(details: Details) -> Diagnosis:
    cluster, reason = details.live.described, details.live.reason
    errors = cluster["Status"].get("ErrorDetails", [])[:_ERRORS_SHOWN]
    told = "; ".join(_worded(error, reason) for error in errors)
    what = f"EMR's error details: {told}." if told else ""
    fix = suggested_fix(SUGGESTED_FIXES, " ".join([reason, *(error.get("ErrorCode", "") for error in errors)]))
    data = _data(errors[0]) if errors else {}
    # Only a failure on the primary node has error details.
    number = re.match(r"\d+", data.get("bootstrap-action", "")) or re.search(r"(?<=bootstrap action )\d+", reason)
    if not number:
        return Diagnosis(what, fix or "Fix the cause, then deploy again to make a new one.", when=_end_of(cluster))
    node = re.search(r"\bi-[0-9a-f]{8,17}\b", f"{' '.join(data.values())} {reason}")
    on_node = f" on node {node[0]}" if node else ""
    what = f"Bootstrap action {_action(details, int(number[0]))} failed{on_node}. {what}".rstrip()
    if fix:  # The script never ran, or is not to blame.
        return Diagnosis(what, fix, when=_end_of(cluster))
    if "LogUri" not in cluster:
        return Diagnosis(what, _NO_LOGS, when=_end_of(cluster))
    nodes = f"{cluster['LogUri'].rstrip('/')}/{cluster['Id']}/node"
    log = _stderr(f"{nodes}/{node[0] if node else 'INSTANCE'}/bootstrap-actions/{number[0]}")
    fix = "Fix the script, then deploy again."
    return Diagnosis(what, fix, log, _end_of(cluster)) if node else Diagnosis(what, f"See {log}. {fix}")


def _action(details: Details, number: int) -> str:
    actions = []
    with ignoring("^AccessDenied"):
        actions = details.response_of("ListBootstrapActions")["BootstrapActions"]
    named = (f", {action['Name']} ({action['ScriptPath']})," for action in actions[number - 1 : number])
    return f"{number}{next(named, '')}"


def _data(error: Described) -> Mapping[str, str]:
    return {key: value for pairs in error.get("ErrorData", []) for key, value in pairs.items() if key != "public-doc"}


def _worded(error: Described, reason: str) -> str:
    message = error.get("ErrorMessage", "").rstrip(".")
    parts = [*([] if message in reason else [message]), *(f"{key} {value}" for key, value in _data(error).items())]
    return f"{error.get('ErrorCode')}" + (f" ({abbreviate(', '.join(parts), 500)})" if parts else "")


def _stderr(place: str) -> str:
    """EMR gives a folder or a file, and writes s3n:// for s3://."""
    uri = re.sub(r"^s3[na]://", "s3://", place)
    return uri if uri.endswith(".gz") else f"{uri.rstrip('/')}/stderr.gz"


def _end_of(described: Described) -> datetime | None:
    ended: datetime | None = described["Status"].get("Timeline", {}).get("EndDateTime")
    return ended
