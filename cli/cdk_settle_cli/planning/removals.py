"""What becomes of one of our resources when its stack lets go of it: it is removed, replaced or superseded."""

from __future__ import annotations

from cdk_settle_handlers.engine import markers
from cdk_settle_handlers.engine.common import Switch
from cdk_settle_handlers.engine.kind import Kind, Live

from ..consequences import SERVICES
from ..drift import Examined
from .model import Action, Entry


def removal(deployed: Examined, *, retained: bool) -> Entry:
    action, reason = _fate(deployed.kind, deployed.live, retained)
    held = deployed.declaration.resource
    return Entry(deployed.declaration.address, held.type, action, held.physical_id, reason=reason)


def _fate(kind: Kind, live: Live | None, retained: bool) -> tuple[Action, str | None]:
    """The Delete carries the deployed declaration, so that one says what it may do."""
    if live is None or live.is_leaving:
        return Action.FORGET, f"{live.name if live else 'it'} is already gone."
    if retained:
        return Action.RETAIN, f"{live.name} stays, as an orphan."
    if not kind.request.owner.owns(live.tags):
        return Action.FORGET, f"{live.name} does not carry this stack's markers, and is left alone."
    if kind.desired["adopt"] or markers.is_on_loan(live.tags):
        return Action.RELEASE, f"{live.name} was only adopted, so it stays and loses its markers."

    def may(prop: str, switch: Switch) -> bool:
        return bool(kind.desired.get(prop)) and not kind.run.forbids(switch)

    if live.described.get("TerminationProtected"):
        if may("lift_protection_on_delete", Switch.LIFTING_PROTECTION):
            return Action.DELETE, f"the termination protection of {live.name} is lifted first."
        return Action.RETAIN, f"its termination protection may not be lifted, so {live.name} stays, as an orphan."
    if live.described.get(SERVICES):
        if may("drain_on_delete", Switch.DRAINING):
            return Action.DELETE, f"services that are still in {live.name} by then are deleted with it."
        return Action.DELETE, f"it may not be drained: if {live.name} has services by then, it stays as an orphan."
    if may("delete_job_queues", Switch.DRAINING):
        return Action.DELETE, f"job queues that are still attached to {live.name} by then are deleted with it."
    return Action.DELETE, None
