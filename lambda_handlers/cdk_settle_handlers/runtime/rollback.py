"""A rollback undoes what its update wrote, and nothing else. The update notes that in its checkpoint."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..model.changes import STATUS_REPAIR_PATH, TAGS, Change
from ..model.resource import ResourceModel
from ..model.types import Values
from .checkpoint import Checkpoint
from .live import Live
from .manager import AnyManager
from .outcomes import Wait
from .selection import changes_marker_tag, subject_of
from .substitution import encode_values, live_values


def record_for_rollback(manager: AnyManager, live: Live, changes: Sequence[Change]) -> Wait | None:
    """Record in the checkpoint what an update is about to write, for its rollback.

    If the two declarations do not tell a rollback the same, this returns a `Wait`, so that the record is saved first.
    """
    request, noted = manager.request, manager.run.checkpoint.settings
    before = request.previous if live.id == request.physical_id else None
    redeclared = set(_redeclared(request.desired, before)) if before else set()
    subjects = {subject_of(manager, change) for change in changes if not changes_marker_tag(change)}
    # A prop that is newly declared as the resource already has it needs no write, but its rollback would make one.
    unnoted = (subjects | redeclared).difference(noted.written or ())
    if any(change.field == STATUS_REPAIR_PATH for change in changes):
        unnoted &= redeclared  # A rollback must not put back what broke the resource.
    noted.written = sorted({*(noted.written or ()), *unnoted})
    overwritten = _differing_live_values(manager, live, before, unnoted)
    noted.overwritten |= encode_values(manager, overwritten)
    must_save = overwritten or unnoted - redeclared
    return Wait(f"noting the settings of {live.name}, for a rollback", 0) if must_save and subjects else None


def limit_to_updated_fields(manager: AnyManager, live: Live) -> None:
    """Limit a rollback to the fields that its update wrote, and give it their earlier values."""
    request, settings = manager.request, manager.run.checkpoint.settings
    update, has_ended = manager.run.waiters.undone_request() if manager.run.waiters else (None, False)
    if not request.previous or (update and update.history.executions_with_declarations):
        return  # Several updates were left unfinished, and any field may have been written.
    written = update.settings.written if update else None
    if update and _wrote_nothing(update, live, has_ended=has_ended):
        settings.scope = []
    else:
        # The update's last step may have written more than it saved.
        unnoted = set(_redeclared(request.desired, request.previous)).difference(written or ())
        unwritten = _differing_live_values(manager, live, request.previous, unnoted)
        # For a prop that the update removed, AWS reports a value of its own choice.
        unnoted -= {name for name in unwritten if name != TAGS and request.previous[name] not in (None, [], {})}
        settings.scope = sorted({*(written or ()), *unnoted})
        settings.substitutes = dict(update.settings.overwritten) if update else {}


def _wrote_nothing(update: Checkpoint, live: Live, *, has_ended: bool) -> bool:
    if update.target != live.id and (update.action or has_ended):
        return True
    return (
        has_ended
        and update.settings.written is None
        and not (update.journal.changes_sent_at or update.faults.may_have_written)
    )


def _redeclared(one: ResourceModel, other: ResourceModel) -> Iterator[str]:
    yield from (name for name in one if name != TAGS and one[name] != other[name])
    yield from (f"{TAGS}.{key}" for key in {**one.tags, **other.tags} if one.tags.get(key) != other.tags.get(key))


def _differing_live_values(
    manager: AnyManager, live: Live, declaration: ResourceModel | None, subjects: set[str]
) -> Values:
    """The live values that differ from the declaration. Without a declaration, all of them."""
    base, fields = declaration or manager.desired, manager.model.fields
    values = {
        name: value
        for name, value in live_values(manager, live, base, subjects).items()
        if declaration is None or fields[name].normalize(value) != fields[name].normalize(declaration[name])
    }
    keys = (subject.removeprefix(f"{TAGS}.") for subject in subjects if subject.startswith(f"{TAGS}."))
    tags = {**base.tags, **{key: live.tags.get(key) for key in keys}}
    tags = {key: value for key, value in tags.items() if value is not None}
    return values | ({TAGS: tags} if tags != base.tags else {})
