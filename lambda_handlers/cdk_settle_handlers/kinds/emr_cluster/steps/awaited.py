"""With `wait_for_steps`, a deploy lasts as long as the steps that it adds, and fails with them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....model.wording import some_of
from ....runtime.errors import TerminalError
from ....runtime.outcomes import Wait
from ....runtime.run import SHOW_SECONDS, Run
from ..model.cluster import EmrClusterModel
from ..reading import diagnosis
from ..reading.details import Details
from .declared import UNSUCCESSFUL, NewSteps

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_IDS_IN_A_CALL = 10
_SHORT_STEP_SECONDS, _SLOW_POLL = 300, 30


def await_steps(run: Run[EmrClusterModel], emr: EMRClient, details: Details) -> Wait | None:
    live, journal = details.live, run.checkpoint.journal
    if journal.awaited is None:
        # By id from then on: hours later, others' steps may have pushed ours many pages down the list.
        journal.awaited = NewSteps(run, emr, details).ids()
    if journal.awaited is None:
        if run.within_retry_window("listing of steps", 2 * SHOW_SECONDS):
            return Wait(f"waiting for the new steps of {live.name} to show")
        raise TerminalError(f"{live}, but does not list the steps that it was given. See them in EMR's console.")
    while ids := journal.awaited[:_IDS_IN_A_CALL]:
        steps = emr.list_steps(ClusterId=live.id, StepIds=ids)["Steps"][::-1]
        # One failure can cancel the steps after it.
        for step in sorted(steps, key=lambda step: step["Status"]["State"] != "FAILED"):
            if step["Status"]["State"] in UNSUCCESSFUL:
                raise TerminalError(f"{live}. {diagnosis.of_step(live.described, step).text}")
        completed = {step["Id"] for step in steps if step["Status"]["State"] == "COMPLETED"}
        journal.awaited = [one for one in journal.awaited if one not in completed]
        if len(completed) < len(ids):
            busy = [f"{step['Name']} is {step['Status']['State']}" for step in steps if step["Id"] not in completed]
            why = f"waiting for the steps of {live.name} ({len(journal.awaited)} left): {some_of(busy)}"
            return Wait(why, None if run.within_retry_window("steps", _SHORT_STEP_SECONDS) else _SLOW_POLL)
    return None
