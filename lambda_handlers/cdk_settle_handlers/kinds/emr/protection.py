"""Termination protection, which EMR demands to be off before it ends a cluster."""

from __future__ import annotations

from collections.abc import Iterator

from ...model.resource import Switch
from ...runtime.checkpoint import Occasion
from ...runtime.errors import TerminalError
from ...runtime.obstacles import Effect, Forecast, Guarded
from .model import EmrClusterModel


class Protection(Guarded[EmrClusterModel]):
    option = EmrClusterModel.lift_protection_on_delete.name
    switch, clearing = Switch.LIFTING_PROTECTION, "lifting it"

    @property
    def is_on(self) -> bool:
        return bool(self.live.described.get("TerminationProtected"))

    def effects(self) -> Iterator[Effect]:
        if self.is_on:
            yield Effect("lift its termination protection")

    def forecast(self) -> Forecast | None:
        name = self.live.name
        if not self.is_on:
            return None
        if self.forbidden_by:
            return Forecast(f"its termination protection may not be lifted, so {name} stays, as an orphan.", stays=True)
        return Forecast(f"the termination protection of {name} is lifted first.")

    def check(self) -> None:
        # In a rollback, we protected it ourselves, minutes ago, in a deploy that failed.
        if self.is_on and self.forbidden_by and self.run.occasion is not Occasion.ROLLBACK:
            raise TerminalError(
                f"EMR cluster {self.live.name} ({self.live.id}) has termination protection, and {self.forbidden_by}. "
                "Deploy termination_protected=False, or turn it off in the console, then try again."
            )

    def lift(self) -> None:
        if not self.is_on:
            return
        self.run.aws.client("emr").set_termination_protection(JobFlowIds=[self.live.id], TerminationProtected=False)
