"""Selects which differences between a resource and its declaration a request will change."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from ..model import markers
from ..model.changes import TAGS_FIELD_NAME, FieldChange, compare_tags
from ..model.ignored import fields_in_ignore_changes
from .decision import (
    DestructiveWriteVerdict,
    WriteTrigger,
    decide_destructive_write,
    explain_destructive_write,
    list_destroyed_items,
)
from .errors import TerminalError
from .live import LiveResource
from .manager import AnyResourceManager


@dataclass
class SelectedChanges:
    to_apply: list[FieldChange] = field(default_factory=list)
    waiting_for_idle_resource: list[FieldChange] = field(default_factory=list)
    """The changes that may be made once the resource is idle."""
    skipped_as_destructive: list[FieldChange] = field(default_factory=list)
    """The changes that are skipped because they would destroy something. They remain as drift."""
    ignored_or_out_of_scope: list[FieldChange] = field(default_factory=list)
    """The changes that `ignore_changes` names, or that are outside a rollback's scope."""


def differences_from_declaration(manager: AnyResourceManager, live: LiveResource) -> list[FieldChange]:
    """List the settings and tags that differ from the template and can change in place, except ignored ones."""
    return [
        change
        for change in _setting_and_tag_differences(manager, live)
        if not _is_in_ignore_changes(manager, live, change)
    ]


def select_changes_to_apply(
    manager: AnyResourceManager,
    live: LiveResource,
    situation: WriteTrigger,
    confirmed: Collection[str] = (),
    among: Callable[[FieldChange], bool] = lambda _: True,
) -> SelectedChanges:
    """Sort the changes into those to apply, delay or skip, and raise `TerminalError` if one is refused.

    `confirmed` has the paths of the destructive changes that the user approved.
    """
    selection = SelectedChanges()
    for change in _setting_and_tag_differences(manager, live):
        if _is_in_ignore_changes(manager, live, change) or not (
            _may_rollback_apply_change(manager, change) and among(change)
        ):
            selection.ignored_or_out_of_scope.append(change)
            continue
        match verdict_on_change(manager, live, change, situation):
            case DestructiveWriteVerdict.SKIP:
                selection.skipped_as_destructive.append(change)
            case _ if change.refusal_reason and situation is not WriteTrigger.DRIFT_CHECK:
                raise TerminalError(f"{change.path} cannot change on {live.name}: {change.refusal_reason}")
            case DestructiveWriteVerdict.CONFIRM if change.path not in confirmed:
                raise TerminalError(
                    f"{describe_destructive_change(change)}. That changed after the drift was shown: run it again."
                )
            case DestructiveWriteVerdict.REFUSE:
                raise change_refused_error(live, [change])
            case DestructiveWriteVerdict.WAIT:
                selection.waiting_for_idle_resource.append(change)
            case _:
                selection.to_apply.append(change)
    return selection


def verdict_on_change(
    manager: AnyResourceManager, live: LiveResource, change: FieldChange, situation: WriteTrigger
) -> DestructiveWriteVerdict:
    if change.destructive_effect is None:
        return DestructiveWriteVerdict.ALLOW
    request = manager.request
    part = change.destructive_effect.get_responsible_setting or (lambda declaration: declaration[change.field])
    is_new_to_the_stack = live.id != request.physical_id and situation is WriteTrigger.UPDATE
    is_redeclared = is_new_to_the_stack or any(
        part(one) != part(request.as_declared) for one in request.earlier_declarations
    )
    return decide_destructive_write(change.destructive_effect, situation, is_redeclared=is_redeclared)


def describe_destructive_change(change: FieldChange) -> str:
    effects = [change.destructive_effect] if change.destructive_effect else []
    return f"changing {change.path} would end or take away {list_destroyed_items(effects)}"


def change_refused_error(live: LiveResource, changes: Iterable[FieldChange]) -> TerminalError:
    losses = {change.path: change.destructive_effect for change in changes if change.destructive_effect}
    why = explain_destructive_write(list(dict.fromkeys(losses.values())), WriteTrigger.UPDATE)
    return TerminalError(f"{', '.join(losses)} cannot change on {live.name}: {why}")


def field_name_of_change(manager: AnyResourceManager, change: FieldChange) -> str:
    return manager.model.fields_copied_to_other_resources.get(change.field, change.field)


def changed_field_or_tag_name(manager: AnyResourceManager, change: FieldChange) -> str:
    """The name under which a rollback tracks a change: its field, or the key of a single tag."""
    name = field_name_of_change(manager, change)
    return f"{TAGS_FIELD_NAME}.{change.key}" if name == TAGS_FIELD_NAME else name


def changes_marker_tag(change: FieldChange) -> bool:
    return change.field == TAGS_FIELD_NAME and change.key in markers.OWNERSHIP_TAG_KEYS


def _setting_and_tag_differences(manager: AnyResourceManager, live: LiveResource) -> list[FieldChange]:
    desired, previous = manager.request.as_declared, manager.previous
    wanted = dict(manager.desired.tags)
    # A rollback does not update the settings hash tag if the resource's create-only settings still differ.
    if not desired.matches_settings_hash_tag(live.tags) and not (
        manager.run.rolling_back and previous and previous.fields_forcing_replacement(desired)
    ):
        is_heir = live.tags.get(markers.SETTINGS_HASH_TAG, "").endswith(markers.INHERITED_SETTINGS_HASH_TAG_SUFFIX)
        wanted[markers.SETTINGS_HASH_TAG] = desired.fingerprint() + (
            markers.INHERITED_SETTINGS_HASH_TAG_SUFFIX if is_heir else ""
        )
    if markers.REQUEST_ID_TAG not in live.tags or (markers.is_tagged_as_adopted(live.tags) and not desired.adopt):
        wanted[markers.REQUEST_ID_TAG] = markers.ADOPTION_COMPLETE_TAG_PREFIX + manager.request.id
    tags = compare_tags(live.tags, wanted, manager.request.removable_tags(manager.model.tags, live.tags))
    return [*manager.diff(live), *tags]


def _is_in_ignore_changes(manager: AnyResourceManager, live: LiveResource, change: FieldChange) -> bool:
    """Whether `ignore_changes` applies to a change. It does not apply to a resource that this request created."""
    is_named = field_name_of_change(manager, change) in fields_in_ignore_changes(manager.request.as_declared)
    return is_named and not changes_marker_tag(change) and not manager.request.created_resource_with_tags(live.tags)


def _may_rollback_apply_change(manager: AnyResourceManager, change: FieldChange) -> bool:
    scope = manager.run.checkpoint.settings.fields_and_tags_to_restore
    if scope is None or changed_field_or_tag_name(manager, change) in scope:
        return True
    if changes_marker_tag(change):
        return bool(scope)
    # A change that belongs to no field, such as a repair, is made only if the rollback restores some field.
    is_of_a_field = field_name_of_change(manager, change) in manager.model.fields
    return not is_of_a_field and any(name in manager.model.fields for name in scope)
