"""A rollback undoes what its update wrote, and nothing else. The update saves its writes in its checkpoint."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..model.changes import STATUS_FIELD_NAME, TAGS_FIELD_NAME, FieldChange
from ..model.resource import ResourceModel
from ..model.types import ValuesByName
from .checkpoint import RequestCheckpoint
from .live import LiveResource
from .manager import AnyResourceManager
from .outcomes import PollAgain
from .selection import changed_field_or_tag_name, changes_marker_tag
from .substitution import encode_field_values, live_values_of_fields


def record_for_rollback(
    manager: AnyResourceManager, live: LiveResource, changes: Sequence[FieldChange]
) -> PollAgain | None:
    """Record in the checkpoint what an update is about to write, for its rollback.

    If a rollback could not work that out from the old and new properties, return `PollAgain` to save the record first.
    """
    request, noted = manager.request, manager.run.checkpoint.settings
    before = request.previous if live.id == request.physical_id else None
    redeclared = set(_changed_field_and_tag_names(request.desired, before)) if before else set()
    subjects = {changed_field_or_tag_name(manager, change) for change in changes if not changes_marker_tag(change)}
    # Record every changed prop, even if it already matches the live value, since a rollback would overwrite it.
    unnoted = (subjects | redeclared).difference(noted.written_field_and_tag_names or ())
    if any(change.field == STATUS_FIELD_NAME for change in changes):
        unnoted &= redeclared  # A broken resource's values are not saved for the rollback to restore.
    noted.written_field_and_tag_names = sorted({*(noted.written_field_and_tag_names or ()), *unnoted})
    overwritten = _differing_live_values(manager, live, before, unnoted)
    noted.values_before_update |= encode_field_values(manager, overwritten)
    must_save = overwritten or unnoted - redeclared
    return PollAgain(f"noting the settings of {live.name}, for a rollback", 0) if must_save and subjects else None


def limit_rollback_to_updated_fields(manager: AnyResourceManager, live: LiveResource) -> None:
    """Limit a rollback to the fields that its update wrote, and give it their earlier values."""
    request, settings = manager.request, manager.run.checkpoint.settings
    update, has_ended = (
        manager.run.related_executions.checkpoint_of_undone_request()
        if manager.run.related_executions
        else (None, False)
    )
    if not request.previous or (update and update.history.executions_with_earlier_declarations):
        return  # After several failed updates any field may have changed, so the rollback is not limited.
    written = update.settings.written_field_and_tag_names if update else None
    if update and _update_wrote_nothing(update, live, has_ended=has_ended):
        settings.fields_and_tags_to_restore = []
    else:
        # Also restore changed props that the update did not record, since it may have stopped before saving them.
        unnoted = set(_changed_field_and_tag_names(request.desired, request.previous)).difference(written or ())
        unwritten = _differing_live_values(manager, live, request.previous, unnoted)
        # Skip props that the update never wrote. A removed prop is still restored, since AWS reports a default for it.
        unnoted -= {
            name for name in unwritten if name != TAGS_FIELD_NAME and request.previous[name] not in (None, [], {})
        }
        settings.fields_and_tags_to_restore = sorted({*(written or ()), *unnoted})
        settings.values_overriding_declaration = dict(update.settings.values_before_update) if update else {}


def _update_wrote_nothing(update: RequestCheckpoint, live: LiveResource, *, has_ended: bool) -> bool:
    if update.target_physical_id != live.id and (update.action or has_ended):
        return True
    return (
        has_ended
        and update.settings.written_field_and_tag_names is None
        and not (update.journal.changes_sent_at or update.faults.may_have_unrecorded_write)
    )


def _changed_field_and_tag_names(one: ResourceModel, other: ResourceModel) -> Iterator[str]:
    yield from (name for name in one if name != TAGS_FIELD_NAME and one[name] != other[name])
    yield from (
        f"{TAGS_FIELD_NAME}.{key}" for key in {**one.tags, **other.tags} if one.tags.get(key) != other.tags.get(key)
    )


def _differing_live_values(
    manager: AnyResourceManager, live: LiveResource, declaration: ResourceModel | None, subjects: set[str]
) -> ValuesByName:
    """Return the live values that differ from the declaration, or all live values if there is no declaration."""
    base, fields = declaration or manager.desired, manager.model.fields
    values = {
        name: value
        for name, value in live_values_of_fields(manager, live, base, subjects).items()
        if declaration is None or fields[name].normalize(value) != fields[name].normalize(declaration[name])
    }
    keys = (
        subject.removeprefix(f"{TAGS_FIELD_NAME}.") for subject in subjects if subject.startswith(f"{TAGS_FIELD_NAME}.")
    )
    tags = {**base.tags, **{key: live.tags.get(key) for key in keys}}
    tags = {key: value for key, value in tags.items() if value is not None}
    return values | ({TAGS_FIELD_NAME: tags} if tags != base.tags else {})
