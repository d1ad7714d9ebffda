"""The EMR operations on automatic scaling policies. No policy scales a group: a test resizes the group instead.

The sources are the API reference, and "Using automatic scaling with a custom policy" in the EMR Management Guide.
"""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, Record, clone, public
from cdk_settle_testing.emr.state import GROUP, changeable, invalid, operation, timings

_ALARM_DEFAULTS = {"EvaluationPeriods": 1, "Namespace": "AWS/ElasticMapReduce", "Statistic": "AVERAGE", "Unit": "NONE"}
_OWN_DIMENSION = {"Key": "JobFlowId", "Value": "${emr.clusterId}"}
EXCLUSIVE = "A cluster cannot have both a managed scaling policy and an automatic scaling policy."


@operation
def put_auto_scaling_policy(account: Account, request: Doc) -> Doc:
    cluster, group = _group(account, request)
    account.write(group)["AutoScalingPolicy"] = checked(cluster.doc, group.doc, request["AutoScalingPolicy"])
    attach(account, group)
    return {"ClusterId": cluster.key, "InstanceGroupId": group.key, "AutoScalingPolicy": group["AutoScalingPolicy"]}


@operation
def remove_auto_scaling_policy(account: Account, request: Doc) -> Doc:
    _, group = _group(account, request)
    if is_attached(group.doc):
        account.write(group)["AutoScalingPolicy"]["Status"] = {"State": "DETACHING"}
        _settle(account, group, {"State": "DETACHED", "StateChangeReason": {"Code": "USER_REQUEST"}})
    return {}


def is_attached(group: Doc) -> bool:
    return "AutoScalingPolicy" in group and group["AutoScalingPolicy"]["Status"]["State"] != "DETACHED"


def checked(cluster: Doc, group: Doc, policy: Doc) -> Doc:
    if not cluster.get("AutoScalingRole"):
        raise invalid("Auto Scaling role must be provided when an Auto Scaling policy is specified.")
    if group["InstanceGroupType"] == "MASTER":
        raise invalid("An Auto Scaling policy cannot be attached to the master instance group.")
    if cluster.get("_managed_scaling"):
        raise invalid(EXCLUSIVE)
    if not 0 <= policy["Constraints"]["MinCapacity"] <= policy["Constraints"]["MaxCapacity"]:
        raise invalid("The minimum capacity must not be greater than the maximum capacity.")
    rules = clone(policy["Rules"])
    if len({rule["Name"] for rule in rules}) < len(rules):
        raise invalid("Rule names must be unique within a scaling policy.")
    for rule in rules:
        action, trigger = rule["Action"], rule["Trigger"]
        defaults = {"AdjustmentType": "CHANGE_IN_CAPACITY", "CoolDown": 0}
        action["SimpleScalingPolicyConfiguration"] = defaults | action["SimpleScalingPolicyConfiguration"]
        alarm = trigger["CloudWatchAlarmDefinition"] = _ALARM_DEFAULTS | trigger["CloudWatchAlarmDefinition"]
        if _OWN_DIMENSION not in alarm.setdefault("Dimensions", []):
            alarm["Dimensions"].append(dict(_OWN_DIMENSION))
    return {**policy, "Rules": rules, "Status": {"State": "PENDING"}}


def attach(account: Account, group: Record) -> None:
    if "AutoScalingPolicy" in group.doc:
        failure = account.take("emr scaling policy fails")
        reason = {"Code": "PROVISION_FAILURE", "Message": failure} if failure else None
        _settle(account, group, public({"State": "FAILED" if failure else "ATTACHED", "StateChangeReason": reason}))


def _settle(account: Account, group: Record, status: Doc) -> None:
    def finish() -> None:
        if group.doc["_policy_changes"] == number:
            account.write(group)["AutoScalingPolicy"]["Status"] = status

    number = group.doc["_policy_changes"] = group.doc.get("_policy_changes", 0) + 1
    account.after(group, timings(account).emr_scaling_policy, finish)


def _group(account: Account, request: Doc) -> tuple[Record, Record]:
    cluster, group = changeable(account, request["ClusterId"]), account.tables[GROUP].get(request["InstanceGroupId"])
    if group is None or group["_cluster"] != cluster.key:
        raise invalid(f"Instance group id '{request['InstanceGroupId']}' is not valid.")
    return cluster, group
