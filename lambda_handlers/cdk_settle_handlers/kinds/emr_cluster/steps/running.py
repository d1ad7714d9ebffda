"""The steps that are running or pending on a cluster, which EMR cancels when the cluster is terminated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import islice

from ....model import api
from ....model.losses import Loss, LossType, PropConsent
from ....model.unknown import is_known
from ....model.wording import list_first_few
from ....runtime.decision import WriteSituation
from ....runtime.journal_keys import EventKey, NoticeKey
from ....runtime.live import Phase
from ....runtime.obstacles import Effect, Obstacle
from ....runtime.outcomes import Wait
from ....runtime.run import MAX_READ_LAG_SECONDS, Run
from ..model.cluster import EmrClusterModel, StepPolicy
from ..model.records import Step
from ..reading.details import Described, Details
from .declared import MAX_STEPS_SEARCHED, meanings_of

_NAMED = 20
_CONSENT = {
    StepPolicy.FINISH: PropConsent.DEFAULT,
    StepPolicy.PROTECT: PropConsent.DENIED,
    StepPolicy.CANCEL: PropConsent.GIVEN,
}

_STEPS_CANCELLED = NoticeKey("steps of {}")

_KEEP_ALIVE_TURNED_OFF = EventKey("keep-alive of {}")


class ActiveSteps(Obstacle[EmrClusterModel]):
    def __init__(self, run: Run[EmrClusterModel], details: Details) -> None:
        super().__init__(run, details.live)
        self._details, self._policy = details, StepPolicy(run.request.latest.running_steps)

    def losses(self, situation: WriteSituation) -> Iterator[Loss]:
        """The stack's own steps may end with their cluster, unless PROTECT speaks for a cluster that was deployed."""
        is_undone = situation in (WriteSituation.ROLLBACK, WriteSituation.FAILED_CREATE)
        spared = self._active if self._policy is StepPolicy.PROTECT and not is_undone else self._of_others
        if spared:
            yield self._loss(spared, _CONSENT[self._policy])
        if own := [step for step in self._active if step not in spared]:
            yield self._loss(own, PropConsent.GIVEN)

    def loss_by_restart(self) -> Loss | None:
        """Reconfiguring nodes restarts their services, which can fail the steps that are running."""
        if not (running := [step for step in self._active if step["Status"]["State"] == "RUNNING"]):
            return None
        is_asked_for = self.run.request.desired.reconfigure_in_place or self._policy is StepPolicy.CANCEL
        consent = PropConsent.GIVEN if is_asked_for else _CONSENT[self._policy]
        remedy = "The change restarts services, so let its steps finish"
        return Loss(LossType.ENDS_WORK, _counted(running), remedy, "reconfigure_in_place=True", consent, True)

    def effects(self) -> Iterator[Effect]:
        if self._active:
            yield Effect("cancel its steps", _names(self._active))

    def clear(self) -> Wait | None:
        """The names are saved, and logged, before the call after which EMR no longer lists these steps."""
        cluster = f"{self.live.name} ({self.live.id})"
        if self.run.deletes_leftover or not self._active:
            return None
        if self.run.notify(_STEPS_CANCELLED.of(self.live.id), f"Ending {cluster} cancelled {_counted(self._active)}."):
            return Wait(f"ending {cluster} will cancel {_counted(self._active)}", 0)
        return None

    def stop_accepting_work(self) -> None:
        """EMR then ends the cluster after its last step, even with no waiter. One with three primary nodes cannot."""
        cluster, event = self.live.described, _KEEP_ALIVE_TURNED_OFF.of(self.live.id)
        can_end = self.run.request.desired.primary_instance_count == 1 and not cluster.get("TerminationProtected")
        if (
            can_end
            and self._active
            and not cluster.get("AutoTerminate")
            and not self.run.happened_within(event, MAX_READ_LAG_SECONDS)
        ):
            emr = self.run.aws.client("emr")
            emr.set_keep_job_flow_alive_when_no_steps(JobFlowIds=[self.live.id], KeepJobFlowAliveWhenNoSteps=False)
            self.run.record(event)

    def _loss(self, steps: Sequence[Described], consent: PropConsent) -> Loss:
        is_protected = self._policy is StepPolicy.PROTECT
        remedy = "Let its steps finish" + (", since running_steps is PROTECT" if is_protected else "")
        return Loss(LossType.ENDS_WORK, _counted(steps), remedy, "running_steps=RunningSteps.CANCEL", consent, True)

    @cached_property
    def _active(self) -> list[Described]:
        """In the order in which they run."""
        # Nobody has been told the id of a cluster that is discarded before it is up, and ListSteps has a low rate.
        if self.run.deletes_leftover and self.live.phase is Phase.SETTLING:
            return []
        return list(self._details.steps("PENDING", "RUNNING"))[::-1]

    @cached_property
    def _of_others(self) -> list[Described]:
        return [one for one in self._active if not self._is_own(one)]

    def _is_own(self, step: Described) -> bool:
        """Someone may run a declared step again. The stack's own runs of it are the earliest."""
        meaning = self._meaning(step)
        if not (times := max(one.count(meaning) for one in self._declared)):
            return False
        if _created(step) <= _created(self.live.described):
            return True
        return step["Id"] in [id for id, other in self._history if other == meaning][:times]

    @cached_property
    def _declared(self) -> list[Sequence[Step]]:
        desired, latest = self.run.request.desired, self.run.request.latest
        return [meanings_of(list(filter(is_known, one.steps)), latest) for one in (desired, latest)]

    @cached_property
    def _history(self) -> list[tuple[str, Step]]:
        """The id and meaning of each step, earliest first. Empty if there are too many to tell which are earliest."""
        listed = list(islice(self._details.steps(), MAX_STEPS_SEARCHED + 1))
        return (
            [(one["Id"], self._meaning(one)) for one in reversed(listed)] if len(listed) <= MAX_STEPS_SEARCHED else []
        )

    def _meaning(self, step: Described) -> Step:
        return meanings_of([api.read(Step, step)], self.run.request.latest)[0]


def _created(described: Described) -> datetime:
    created: datetime = described["Status"]["Timeline"]["CreationDateTime"]
    return created


def _names(steps: Sequence[Described]) -> str:
    return list_first_few([f"{step['Name']} ({step['Id']})" for step in steps], _NAMED)


def _counted(steps: Sequence[Described]) -> str:
    return f"{len(steps)} unfinished {'step' if len(steps) == 1 else 'steps'}: {_names(steps)}"
