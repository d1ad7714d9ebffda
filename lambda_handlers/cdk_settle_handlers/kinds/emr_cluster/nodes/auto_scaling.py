"""Updates an instance group's custom automatic scaling policy, which EMR attaches and detaches asynchronously."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ....model import api
from ....model.changes import FieldChange
from ....runtime.outcomes import PollAgain
from ....runtime.run import MAX_READ_LAG_SECONDS, RequestContext
from ..model.auto_scaling import AutoScalingPolicy
from ..model.cluster import EmrClusterModel
from ..reading.details import EmrApiObject, name_or_id, state_change_reason
from .sizing import ChangeWithApiCall

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient


def scaling_policy_state(group: EmrApiObject) -> str:
    return str(group.get("AutoScalingPolicy", {}).get("Status", {}).get("State", "DETACHED"))


def wait_for_scaling_policy(group: EmrApiObject) -> PollAgain | None:
    is_busy = (state := scaling_policy_state(group)) in ("PENDING", "ATTACHING", "DETACHING")
    return PollAgain(f"the scaling policy of {name_or_id(group)} is {state}") if is_busy else None


def scaling_policy_changes(
    run: RequestContext[EmrClusterModel], emr: EMRClient, cluster_id: str, group: EmrApiObject, change: FieldChange
) -> Iterator[ChangeWithApiCall]:
    """Yield the call that is needed, if any, to take the group's policy from `change.live` to `change.desired`."""
    send = partial(_put_or_remove_scaling_policy, emr, cluster_id, group["Id"], change.desired)
    age = run.seconds_since_change_sent(change.path)
    if scaling_policy_state(group) == "FAILED" and age is None:
        yield replace(change, live="FAILED"), send
    elif scaling_policy_state(group) == "FAILED" and age is not None and not run.rolling_back:
        why = state_change_reason(group["AutoScalingPolicy"]) or "no reason given"
        refusal = (
            f"EMR could not apply it ({why}). Check the rules, and that the service role may pass auto_scaling_role."
        )
        yield replace(change, refusal_reason=refusal if age >= MAX_READ_LAG_SECONDS else None), send
    elif scaling_policy_state(group) != "FAILED" and _normalize_scaling_policy(
        change.live
    ) != _normalize_scaling_policy(change.desired):
        yield change, send


def _normalize_scaling_policy(policy: AutoScalingPolicy | None) -> AutoScalingPolicy | None:
    return policy and policy.normalized()


def _put_or_remove_scaling_policy(
    emr: EMRClient, cluster_id: str, group_id: str, policy: AutoScalingPolicy | None
) -> None:
    if policy:
        request = api.build_create_request(policy)
        emr.put_auto_scaling_policy(ClusterId=cluster_id, InstanceGroupId=group_id, AutoScalingPolicy=request)
    else:
        emr.remove_auto_scaling_policy(ClusterId=cluster_id, InstanceGroupId=group_id)
