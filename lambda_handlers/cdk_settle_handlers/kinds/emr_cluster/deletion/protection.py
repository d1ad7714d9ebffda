"""Handles termination protection, which must be turned off before EMR terminates a cluster."""

from __future__ import annotations

from collections.abc import Iterator

from ....model.ignored import fields_in_ignore_changes
from ....model.losses import DestructiveEffect, DestructiveEffectType, PermissionFromProps
from ....model.resource import ForbiddableAction
from ....runtime.decision import WriteTrigger
from ....runtime.obstacles import DeleteBlocker, DeleteSideEffect
from ..model.cluster import EmrClusterModel


class TerminationProtection(DeleteBlocker[EmrClusterModel]):
    needs_force = True
    fields_set_by_force_flag = (EmrClusterModel.lift_protection_is_declared.name,)

    @property
    def is_enabled(self) -> bool:
        return bool(self.live.described.get("TerminationProtected"))

    def destructive_effects(self, situation: WriteTrigger) -> Iterator[DestructiveEffect]:
        if self.is_enabled:
            yield self.destructive_effect_of_disabling(situation)

    def destructive_effect_of_disabling(self, situation: WriteTrigger) -> DestructiveEffect:
        request, is_strict = (
            self.run.request,
            self.run.forbids_action(ForbiddableAction.DISABLING_TERMINATION_PROTECTION),
        )
        is_asked_for = (
            request.latest_declaration.lift_protection_on_delete
            and request.latest_declaration.lift_protection_is_declared
        )
        if situation is WriteTrigger.DESTROY or EmrClusterModel.termination_protected.name in fields_in_ignore_changes(
            request.latest_declaration
        ):
            advice_if_refused = "Turn that off in the console"
        elif any(one.termination_protected for one in request.declarations):
            advice_if_refused = "Deploy termination_protected=False first, or turn it off in the console"
        else:
            advice_if_refused = "It was turned on outside the stack: turn it off there first"
        return DestructiveEffect(
            DestructiveEffectType.ENDS_PROTECTED_RESOURCE,
            "termination protection",
            f"{advice_if_refused}, since the StrictProfile forbids lifting it" if is_strict else advice_if_refused,
            "" if is_strict else "lift_protection_on_delete=True",
            PermissionFromProps.DENIED
            if is_strict
            else PermissionFromProps.GIVEN
            if is_asked_for
            else PermissionFromProps.UNSPECIFIED,
        )

    def effects(self) -> Iterator[DeleteSideEffect]:
        if self.is_enabled:
            yield DeleteSideEffect("lift its termination protection")

    def clear(self) -> None:
        if self.is_enabled:
            self.run.aws.client("emr").set_termination_protection(JobFlowIds=[self.live.id], TerminationProtected=False)

    def stop_accepting_work(self) -> None:
        """Turn keep-alive back on for a protected cluster, because protection does not prevent auto-termination."""
        if self.is_enabled and self.live.described.get("AutoTerminate") and self.run.request.desired.keep_alive:
            emr = self.run.aws.client("emr")
            emr.set_keep_job_flow_alive_when_no_steps(JobFlowIds=[self.live.id], KeepJobFlowAliveWhenNoSteps=True)
