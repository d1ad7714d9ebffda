"""Checks whether a resource may be replaced. Each refusal comes before any write."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..model import markers
from ..model.losses import Loss
from ..model.resource import RestrictedAction
from ..model.wording import list_first_few
from .capabilities import DetectsAccidentalReplacement, HasUntransferableSettings, ReportsOutsideChanges
from .decision import WriteSituation, explain_losses
from .errors import TerminalError
from .live import Live
from .manager import AnyManager
from .removal_rules import decide_on_future_delete


def check_old_resource_may_be_deleted(manager: AnyManager, live: Live, forcing: Sequence[str]) -> None:
    if manager.run.forbids(RestrictedAction.REPLACEMENT) and not _is_allowed_once(manager, live):
        obstacle = f"the StrictProfile forbids replacement. Undo the change, or {_allow_once(live.id)}"
        raise _refusal(manager, live, forcing, obstacle)
    if refused := _refused_in_the_clean_up(manager, live):
        raise _refusal(manager, live, forcing, explain_losses(refused, WriteSituation.REPLACEMENT).removesuffix("."))


def _refused_in_the_clean_up(manager: AnyManager, live: Live) -> Sequence[Loss]:
    """The losses for which the delete of the replaced resource would be refused. A retained one is never deleted."""
    request = manager.request
    if markers.is_adopted(live.tags):
        return []
    replaced = manager.for_request(
        replace(request, desired=request.previous or request.desired, successor=request.desired)
    )
    refused = decide_on_future_delete(replaced, live, WriteSituation.REPLACEMENT).refused
    return [] if refused and _is_retained(manager) else refused


def _is_retained(manager: AnyManager) -> bool:
    request = manager.request
    if request.retains_replaced is not None:
        return request.retains_replaced
    return manager.run.stacks.retains_replaced(request.owner)


def check_relaunch(manager: AnyManager, ended: Live | None) -> None:
    """Refuse to re-create an adopted resource that has ended, if the new one would lack some of its settings."""
    request, noun = manager.request, manager.model.noun
    held = request.physical_id
    is_checked = isinstance(manager, HasUntransferableSettings) and manager.checks_them_on_relaunch
    if not (held and manager.model.is_id(held) and is_checked) or manager.run.rolling_back:
        return
    if manager.desired.allow_replacement_of in (held, ended and ended.arn) and manager.desired.allow_replacement_of:
        return
    allowing = _allow_once(held)
    if ended is None and manager.run.stacks.has_adopted(request.owner):
        raise TerminalError(
            f"{noun} {held} came by adoption, and AWS no longer describes it, so a new one could not get the settings "
            f"that the construct leaves out. Declare all that it had, then {allowing}."
        )
    if ended and markers.may_have_undeclared_settings(ended.tags) and (lost := _untransferable(manager, ended)):
        raise TerminalError(
            f"{ended}, and a new {noun} would lack {list_first_few(lost, 10)}. "
            f"Declare that, or to do without it, {allowing}."
        )


def check_replacement(manager: AnyManager, live: Live, forcing: Sequence[str]) -> None:
    check_old_resource_may_be_deleted(manager, live, forcing)
    if manager.model.unique_names and manager.desired.fixed_name == live.name:
        obstacle = f"two of one name cannot exist. Change {manager.model.name_field} as well, or remove it"
        raise _refusal(manager, live, forcing, obstacle)
    if markers.is_adopted(live.tags) or (manager.previous and manager.previous.adopt):
        # CloudFormation's Delete of the old resource would have `adopt` set, and so leave it running.
        obstacle = "it is only adopted. Remove adopt in one deploy, and make this change in the next"
        raise _refusal(manager, live, forcing, obstacle)
    if _is_allowed_once(manager, live):
        return
    if isinstance(manager, DetectsAccidentalReplacement) and (accident := manager.accidental_cause(live)):
        raise _refusal(manager, live, forcing, f"{accident}. To replace it after all, {_allow_once(live.id)}")
    if markers.may_have_undeclared_settings(live.tags) and (lost := _untransferable(manager, live)):
        obstacle = f"the new one would lack {list_first_few(lost, 10)}. Undo the change, or {_allow_once(live.id)}"
        raise _refusal(manager, live, forcing, obstacle)


def lost_settings_notice(manager: AnyManager, live: Live) -> str | None:
    """A sentence that names the settings which the replacement of this resource will not have."""
    added = manager.added_parts(live) if isinstance(manager, ReportsOutsideChanges) else ()
    lost = [*_untransferable(manager, live), *added]
    return f"The successor of {live.name} does not get {list_first_few(lost, 10)}." if lost else None


def _untransferable(manager: AnyManager, live: Live) -> list[str]:
    return list(manager.untransferable_settings(live)) if isinstance(manager, HasUntransferableSettings) else []


def _is_allowed_once(manager: AnyManager, live: Live) -> bool:
    """Whether `allow_replacement_of` names this resource. A name counts only if the service keeps names unique."""
    named = manager.desired.allow_replacement_of
    return named in (live.id, live.arn) or (manager.model.unique_names and live.is_identified_by(named))


def _allow_once(physical_id: str) -> str:
    return f"set allow_replacement_of={physical_id!r}"


def _refusal(manager: AnyManager, live: Live, forcing: Sequence[str], obstacle: str) -> TerminalError:
    return TerminalError(
        f"changing {', '.join(forcing)} would replace {manager.model.noun} {live.name}, but {obstacle}."
    )
