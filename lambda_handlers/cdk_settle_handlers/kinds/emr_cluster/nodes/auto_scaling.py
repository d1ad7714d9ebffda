"""The custom scaling policy of one instance group, which EMR attaches and detaches in its own time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ....model import api
from ....model.changes import Change
from ....runtime.outcomes import Wait
from ....runtime.run import MAX_READ_LAG_SECONDS, Run
from ..model.auto_scaling import AutoScalingPolicy
from ..model.cluster import EmrClusterModel
from ..reading.details import Described, name_of, reason_of
from .sizing import Work

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient


def state_of(group: Described) -> str:
    return str(group.get("AutoScalingPolicy", {}).get("Status", {}).get("State", "DETACHED"))


def catching_up(group: Described) -> Wait | None:
    is_busy = (state := state_of(group)) in ("PENDING", "ATTACHING", "DETACHING")
    return Wait(f"the scaling policy of {name_of(group)} is {state}") if is_busy else None


def work(
    run: Run[EmrClusterModel], emr: EMRClient, cluster_id: str, group: Described, change: Change
) -> Iterator[Work]:
    """`change` is from the group's policy to the wanted one, which may be the same."""
    send = partial(_send, emr, cluster_id, group["Id"], change.desired)
    age = run.seconds_since_sent(change.path)
    if state_of(group) == "FAILED" and age is None:
        yield replace(change, live="FAILED"), send
    elif state_of(group) == "FAILED" and age is not None and not run.rolling_back:
        why = reason_of(group["AutoScalingPolicy"]) or "no reason given"
        refusal = (
            f"EMR could not apply it ({why}). Check the rules, and that the service role may pass auto_scaling_role."
        )
        yield replace(change, refusal=refusal if age >= MAX_READ_LAG_SECONDS else None), send
    elif state_of(group) != "FAILED" and _meaning(change.live) != _meaning(change.desired):
        yield change, send


def _meaning(policy: AutoScalingPolicy | None) -> AutoScalingPolicy | None:
    return policy and policy.normalized()


def _send(emr: EMRClient, cluster_id: str, group_id: str, policy: AutoScalingPolicy | None) -> None:
    if policy:
        request = api.create_request(policy)
        emr.put_auto_scaling_policy(ClusterId=cluster_id, InstanceGroupId=group_id, AutoScalingPolicy=request)
    else:
        emr.remove_auto_scaling_policy(ClusterId=cluster_id, InstanceGroupId=group_id)
