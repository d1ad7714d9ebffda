"""The declared steps: those that a cluster was launched with, and those that a later deploy submits to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from ....aws.client import without_empty
from ....model import api
from ....model.changes import Change
from ....model.unknown import is_known
from ....runtime.journal_keys import EventKey
from ....runtime.run import Run
from ..model.cluster import EmrClusterModel
from ..model.records import Step
from ..reading.details import Described, Details

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

MAX_STEPS_SEARCHED = 500
"""How many of a cluster's latest steps are searched for a declared one. ListSteps allows ten pages in a burst."""
UNSUCCESSFUL = ("FAILED", "CANCELLED", "INTERRUPTED")
_CLOCK_SKEW = 2
_SEARCHED = EventKey("steps searched")

_STEP_IS_NEW = EventKey("step {} is new")


def read_back(details: Details, desired: EmrClusterModel) -> Sequence[Step]:
    """The first steps of a transient cluster, as many as are declared. On any other, steps force nothing."""
    if desired.keep_alive or not desired.steps:
        return desired.steps
    return [api.read(Step, step) for step in list(details.steps())[::-1][: len(desired.steps)]]


class NewSteps:
    """AddJobFlowSteps has no idempotency token, so the cluster's own list says what has been submitted."""

    def __init__(self, run: Run[EmrClusterModel], emr: EMRClient, details: Details) -> None:
        self._run, self._emr, self._details = run, emr, details
        request = run.request
        self._declared = request.desired.steps
        is_same_cluster = request.previous and request.physical_id == details.live.id
        self._deployed = request.previous.steps if request.previous and is_same_cluster else None

    def diff(self) -> Iterator[Change]:
        run = self._run
        is_launched_with_them = run.request.created(self._details.live.tags) or not run.request.desired.keep_alive
        if is_launched_with_them or run.rolling_back or not is_known(self._declared):
            return
        if not run.count(_SEARCHED):
            # Once for each request, however long it then waits for a resize.
            for index in self._missing():
                run.record(_STEP_IS_NEW.of(index))
            run.record(_SEARCHED)
        if new := [step for index, step in enumerate(self._declared) if run.count(_STEP_IS_NEW.of(index))]:
            names = tuple(step.name for step in new)
            yield Change.of(
                EmrClusterModel.steps, None, new, verify=False, last=True, keys=names, refusal=self._refusal(new)
            )

    def submit(self) -> None:
        if missing := [api.create_request(self._declared[index]) for index in self._missing()]:
            role = without_empty(ExecutionRoleArn=self._run.request.desired.step_execution_role)
            self._emr.add_job_flow_steps(JobFlowId=self._details.live.id, Steps=missing, **role)

    def ids(self) -> list[str] | None:
        """Of the steps that this deploy adds, in their order. None while EMR does not list them all."""
        declared = self._meanings(self._declared)
        if self._run.request.created(self._details.live.tags):
            launched = [step["Id"] for step in self._details.steps()][::-1]
            return launched[: len(declared)] if len(launched) >= len(declared) else None
        wanted = _beyond(declared, self._meanings(self._deployed or ()))
        submitted = {index for index in wanted if self._run.count(_STEP_IS_NEW.of(index))}
        started = self._run.checkpoint.schedule.started
        found: dict[int, str] = {}
        for step in islice(self._details.steps(), MAX_STEPS_SEARCHED if wanted else 0):
            (meaning,) = self._meanings([api.read(Step, step)])
            # Until a new run shows, an earlier one of the same step must not pass for it.
            is_ours = step["Status"]["Timeline"]["CreationDateTime"].timestamp() >= started - _CLOCK_SKEW
            open_ = (index for index in wanted if index not in found and (is_ours or index not in submitted))
            matching = [index for index in open_ if declared[index] == meaning]
            if matching and not self._is_to_run_again(step):
                found[matching[-1]] = step["Id"]
            if len(found) == len(wanted):
                break
        return None if submitted - found.keys() else [found[index] for index in sorted(found)]

    def _meanings(self, steps: Sequence[Step]) -> list[Step]:
        return meanings_of(steps, self._run.request.desired)

    def _refusal(self, new: Sequence[Step]) -> str | None:
        level = self._run.request.desired.step_concurrency_level
        for step in (one for one in new if is_known(level) and level > 1 and one.action_on_failure != "CONTINUE"):
            return (
                f"step {step.name!r} has action_on_failure {step.action_on_failure}, but with step_concurrency_level "
                f"{level}, EMR takes a new step only with CONTINUE."
            )
        return None

    def _is_to_run_again(self, step: Described) -> bool:
        """A step that failed an earlier deploy must not count as done in the next."""
        status = step["Status"]
        if not self._run.request.desired.wait_for_steps or status["State"] not in UNSUCCESSFUL:
            return False
        ended = status["Timeline"].get("EndDateTime") or status["Timeline"]["CreationDateTime"]
        return bool(ended.timestamp() < self._run.checkpoint.schedule.started)

    def _missing(self) -> list[int]:
        """The positions of the declared steps that were neither deployed before nor submitted since."""
        declared = self._meanings(self._declared)
        deployed = self._meanings(self._deployed or ())
        if not (new := _beyond(declared, deployed)):
            return []
        listed = list(islice(self._details.steps(), MAX_STEPS_SEARCHED))
        if self._deployed is None and len(listed) == MAX_STEPS_SEARCHED:
            return []  # An adoptee may have run them too long ago to tell.
        latest = self._meanings([api.read(Step, one) for one in listed if not self._is_to_run_again(one)])
        # A step that is changed back to an earlier version runs again, so the search ends at the version it leaves.
        left = [step for step in deployed if step not in declared]
        submitted, passed = [], set()
        for step in latest:
            if step in left:
                passed.add(step.name)
            elif step.name not in passed:
                submitted.append(step)
        return [index for index in _beyond(declared, submitted) if index in new]


def meanings_of(steps: Sequence[Step], declaration: EmrClusterModel) -> list[Step]:
    """A step does not run again because its logs are to go elsewhere, or its failure is to have another effect."""
    known = (declaration.with_present_keys(step) for step in steps)
    return [step.normalized().replace(log_uri=None, log_encryption_key=None, action_on_failure=None) for step in known]


def _beyond(declared: Sequence[Step], found: Sequence[Step]) -> list[int]:
    """The positions of the declared steps that are not among those found. A step may be declared twice."""
    return [index for index, step in enumerate(declared) if declared[: index + 1].count(step) > found.count(step)]
