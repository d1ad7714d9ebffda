"""Checks whether a resource may be replaced. Each refusal comes before any write."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..model import markers
from ..model.losses import DestructiveEffect
from ..model.resource import ForbiddableAction
from ..model.wording import list_first_few
from .capabilities import DetectsAccidentalReplacement, LosesSettingsOnReplacement, ReportsOutsideChanges
from .decision import WriteTrigger, explain_destructive_write
from .errors import TerminalError
from .live import LiveResource
from .manager import AnyResourceManager
from .removal_rules import decide_on_cleanup_phase_delete


def check_old_resource_may_be_deleted(manager: AnyResourceManager, live: LiveResource, forcing: Sequence[str]) -> None:
    if manager.run.forbids_action(ForbiddableAction.REPLACEMENT) and not _is_replacement_explicitly_allowed(
        manager, live
    ):
        obstacle = f"the StrictProfile forbids replacement. Undo the change, or {_how_to_allow_replacement(live.id)}"
        raise _replacement_refused_error(manager, live, forcing, obstacle)
    if refused := _reasons_old_resource_cannot_be_deleted(manager, live):
        raise _replacement_refused_error(
            manager, live, forcing, explain_destructive_write(refused, WriteTrigger.REPLACEMENT).removesuffix(".")
        )


def _reasons_old_resource_cannot_be_deleted(
    manager: AnyResourceManager, live: LiveResource
) -> Sequence[DestructiveEffect]:
    """List what deleting the replaced resource would destroy without permission. A retained resource is not deleted."""
    request = manager.request
    if markers.is_tagged_as_adopted(live.tags):
        return []
    replaced = manager.for_request(
        replace(request, desired=request.previous or request.desired, replacement_declaration=request.desired)
    )
    refused = decide_on_cleanup_phase_delete(replaced, live, WriteTrigger.REPLACEMENT).refused
    return [] if refused and _is_retained_on_replacement(manager) else refused


def _is_retained_on_replacement(manager: AnyResourceManager) -> bool:
    request = manager.request
    if request.retains_on_replacement is not None:
        return request.retains_on_replacement
    return manager.run.stacks.retains_on_replacement(request.owner)


def check_recreation_keeps_settings(manager: AnyResourceManager, ended: LiveResource | None) -> None:
    """Refuse to re-create an adopted resource that has ended, if the new one would lack some of its settings."""
    request, noun = manager.request, manager.model.type_display_name
    held = request.physical_id
    is_checked = isinstance(manager, LosesSettingsOnReplacement) and manager.checks_settings_before_recreating
    if not (held and manager.model.is_id(held) and is_checked) or manager.run.rolling_back:
        return
    if manager.desired.allow_replacement_of in (held, ended and ended.arn) and manager.desired.allow_replacement_of:
        return
    allowing = _how_to_allow_replacement(held)
    if ended is None and manager.run.stacks.was_ever_adopted(request.owner):
        raise TerminalError(
            f"{noun} {held} came by adoption, and AWS no longer describes it, so a new one could not get the settings "
            f"that the construct leaves out. Declare all that it had, then {allowing}."
        )
    if (
        ended
        and markers.may_have_undeclared_settings(ended.tags)
        and (lost := _settings_lost_on_replacement(manager, ended))
    ):
        raise TerminalError(
            f"{ended}, and a new {noun} would lack {list_first_few(lost, 10)}. "
            f"Declare that, or to do without it, {allowing}."
        )


def check_replacement_is_allowed(manager: AnyResourceManager, live: LiveResource, forcing: Sequence[str]) -> None:
    check_old_resource_may_be_deleted(manager, live, forcing)
    if manager.model.aws_requires_unique_names and manager.desired.declared_name == live.name:
        obstacle = f"two of one name cannot exist. Change {manager.model.name_field} as well, or remove it"
        raise _replacement_refused_error(manager, live, forcing, obstacle)
    if markers.is_tagged_as_adopted(live.tags) or (manager.previous and manager.previous.adopt):
        # Replacing an adopted resource is refused, since the old resource would be left running and never deleted.
        obstacle = "it is only adopted. Remove adopt in one deploy, and make this change in the next"
        raise _replacement_refused_error(manager, live, forcing, obstacle)
    if _is_replacement_explicitly_allowed(manager, live):
        return
    if isinstance(manager, DetectsAccidentalReplacement) and (accident := manager.unintended_replacement_cause(live)):
        raise _replacement_refused_error(
            manager, live, forcing, f"{accident}. To replace it after all, {_how_to_allow_replacement(live.id)}"
        )
    if markers.may_have_undeclared_settings(live.tags) and (lost := _settings_lost_on_replacement(manager, live)):
        obstacle = (
            f"the new one would lack {list_first_few(lost, 10)}. Undo the change, "
            f"or {_how_to_allow_replacement(live.id)}"
        )
        raise _replacement_refused_error(manager, live, forcing, obstacle)


def lost_settings_notice(manager: AnyResourceManager, live: LiveResource) -> str | None:
    """A sentence that names the settings which the replacement of this resource will not have."""
    added = manager.parts_added_outside_stack(live) if isinstance(manager, ReportsOutsideChanges) else ()
    lost = [*_settings_lost_on_replacement(manager, live), *added]
    return f"The successor of {live.name} does not get {list_first_few(lost, 10)}." if lost else None


def _settings_lost_on_replacement(manager: AnyResourceManager, live: LiveResource) -> list[str]:
    return (
        list(manager.settings_a_replacement_would_lose(live)) if isinstance(manager, LosesSettingsOnReplacement) else []
    )


def _is_replacement_explicitly_allowed(manager: AnyResourceManager, live: LiveResource) -> bool:
    """Whether `allow_replacement_of` names this resource. A name counts only if the service keeps names unique."""
    named = manager.desired.allow_replacement_of
    return named in (live.id, live.arn) or (manager.model.aws_requires_unique_names and live.is_identified_by(named))


def _how_to_allow_replacement(physical_id: str) -> str:
    return f"set allow_replacement_of={physical_id!r}"


def _replacement_refused_error(
    manager: AnyResourceManager, live: LiveResource, forcing: Sequence[str], obstacle: str
) -> TerminalError:
    return TerminalError(
        f"changing {', '.join(forcing)} would replace {manager.model.type_display_name} {live.name}, but {obstacle}."
    )
