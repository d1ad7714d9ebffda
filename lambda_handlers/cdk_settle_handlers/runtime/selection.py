"""Selects which differences between a resource and its declaration a request will change."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from ..model import markers
from ..model.changes import TAGS, Change, compare_tags
from ..model.ignored import ignored_fields
from .decision import WriteSituation, WriteVerdict, decide, explain_losses, name_losses
from .errors import TerminalError
from .live import Live
from .manager import AnyManager


@dataclass
class SelectedChanges:
    to_make: list[Change] = field(default_factory=list)
    awaiting_work: list[Change] = field(default_factory=list)
    """The changes that may be made once the resource is idle."""
    withheld: list[Change] = field(default_factory=list)
    """The changes that are skipped because they would destroy something. They remain as drift."""
    left_alone: list[Change] = field(default_factory=list)
    """The changes that `ignore_changes` names, or that are outside a rollback's scope."""


def differences(manager: AnyManager, live: Live) -> list[Change]:
    """Everything that differs in place, tags and markers included, apart from what `ignore_changes` names."""
    return [change for change in _all_differences(manager, live) if not _is_ignored(manager, live, change)]


def select(
    manager: AnyManager,
    live: Live,
    situation: WriteSituation,
    confirmed: Collection[str] = (),
    among: Callable[[Change], bool] = lambda _: True,
) -> SelectedChanges:
    """Raises `TerminalError` for a change that is refused. `confirmed` has the paths whose loss a person accepts."""
    selection = SelectedChanges()
    for change in _all_differences(manager, live):
        if _is_ignored(manager, live, change) or not (_is_in_scope(manager, change) and among(change)):
            selection.left_alone.append(change)
            continue
        match verdict_on(manager, live, change, situation):
            case WriteVerdict.SKIP:
                selection.withheld.append(change)
            case _ if change.refusal and situation is not WriteSituation.DRIFT_CHECK:
                raise TerminalError(f"{change.path} cannot change on {live.name}: {change.refusal}")
            case WriteVerdict.CONFIRM if change.path not in confirmed:
                raise TerminalError(f"{describe_loss(change)}. That changed after the drift was shown: run it again.")
            case WriteVerdict.REFUSE:
                raise refusal_error(live, [change])
            case WriteVerdict.WAIT:
                selection.awaiting_work.append(change)
            case _:
                selection.to_make.append(change)
    return selection


def verdict_on(manager: AnyManager, live: Live, change: Change, situation: WriteSituation) -> WriteVerdict:
    if change.loss is None:
        return WriteVerdict.ALLOW
    request = manager.request
    part = change.loss.declared_part or (lambda declaration: declaration[change.field])
    is_new_to_the_stack = live.id != request.physical_id and situation is WriteSituation.UPDATE
    is_redeclared = is_new_to_the_stack or any(part(one) != part(request.as_declared) for one in request.earlier)
    return decide(change.loss, situation, is_redeclared=is_redeclared)


def describe_loss(change: Change) -> str:
    return f"changing {change.path} would end or take away {name_losses([change.loss] if change.loss else [])}"


def refusal_error(live: Live, changes: Iterable[Change]) -> TerminalError:
    losses = {change.path: change.loss for change in changes if change.loss}
    why = explain_losses(list(dict.fromkeys(losses.values())), WriteSituation.UPDATE)
    return TerminalError(f"{', '.join(losses)} cannot change on {live.name}: {why}")


def field_of(manager: AnyManager, change: Change) -> str:
    return manager.model.copied_fields.get(change.field, change.field)


def subject_of(manager: AnyManager, change: Change) -> str:
    """The name under which a rollback tracks a change: its field, or the key of a single tag."""
    name = field_of(manager, change)
    return f"{TAGS}.{change.key}" if name == TAGS else name


def changes_marker_tag(change: Change) -> bool:
    return change.field == TAGS and change.key in markers.MARKER_KEYS


def _all_differences(manager: AnyManager, live: Live) -> list[Change]:
    desired, previous = manager.request.as_declared, manager.previous
    wanted = dict(manager.desired.tags)
    # A rollback may keep a resource whose create-only settings differ, and must not tag it as matching.
    if not desired.matches_fingerprint_tag(live.tags) and not (
        manager.run.rolling_back and previous and previous.fields_forcing_replacement(desired)
    ):
        is_heir = live.tags.get(markers.FINGERPRINT, "").endswith(markers.INHERITED_SETTINGS_SUFFIX)
        wanted[markers.FINGERPRINT] = desired.fingerprint() + (markers.INHERITED_SETTINGS_SUFFIX if is_heir else "")
    if markers.REQUEST not in live.tags or (markers.is_adopted(live.tags) and not desired.adopt):
        wanted[markers.REQUEST] = markers.OWNED_PREFIX + manager.request.id
    tags = compare_tags(live.tags, wanted, manager.request.removable_tags(manager.model.tags, live.tags))
    return [*manager.diff(live), *tags]


def _is_ignored(manager: AnyManager, live: Live, change: Change) -> bool:
    """Whether `ignore_changes` applies to a change. It does not apply to a resource that this request created."""
    is_named = field_of(manager, change) in ignored_fields(manager.request.as_declared)
    return is_named and not changes_marker_tag(change) and not manager.request.created(live.tags)


def _is_in_scope(manager: AnyManager, change: Change) -> bool:
    scope = manager.run.checkpoint.settings.scope
    if scope is None or subject_of(manager, change) in scope:
        return True
    if changes_marker_tag(change):
        return bool(scope)
    # Any other change, such as the repair of a resource that the update broke, follows from changed settings.
    is_of_a_field = field_of(manager, change) in manager.model.fields
    return not is_of_a_field and any(name in manager.model.fields for name in scope)
