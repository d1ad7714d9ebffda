"""When one resource may not take the place of another. Each refusal comes before any write."""

from __future__ import annotations

from collections.abc import Sequence

from ..model import markers
from ..model.resource import Switch
from ..model.wording import some_of
from .errors import TerminalError
from .live import Live
from .manager import AnyManager


def check_may_let_go(manager: AnyManager, live: Live, forcing: Sequence[str]) -> None:
    if manager.run.forbids(Switch.REPLACEMENT) and not _is_allowed_once(manager, live):
        obstacle = f"the StrictProfile forbids replacement. Undo the change, or {_allow_once(live)}"
        raise _refusal(manager, live, forcing, obstacle)
    if protection := manager.replacement_obstacle(live):
        raise _refusal(manager, live, forcing, protection)


def check_replacement(manager: AnyManager, live: Live, forcing: Sequence[str]) -> None:
    check_may_let_go(manager, live, forcing)
    if manager.model.unique_names and manager.desired.fixed_name == live.name:
        obstacle = f"two of one name cannot exist. Change {manager.model.name_field} as well, or remove it"
        raise _refusal(manager, live, forcing, obstacle)
    if markers.is_adopted(live.tags) or (manager.previous and manager.previous.adopt):
        # The clean-up Delete would carry `adopt`, and so leave the old resource running.
        obstacle = "it is only adopted. Remove adopt in one deploy, and make this change in the next"
        raise _refusal(manager, live, forcing, obstacle)
    if _is_allowed_once(manager, live):
        return
    if accident := manager.accidental_cause(live):
        raise _refusal(manager, live, forcing, f"{accident}. To replace it after all, {_allow_once(live)}")
    if markers.came_by_adoption(live.tags) and (lost := list(manager.untransferable(live))):
        obstacle = f"the new one would lack {some_of(lost, 10)}. Undo the change, or {_allow_once(live)}"
        raise _refusal(manager, live, forcing, obstacle)


def losses(manager: AnyManager, live: Live) -> str | None:
    """What a replacement of this resource leaves behind, in a sentence."""
    lost = [*manager.untransferable(live), *manager.additions(live)]
    return f"The successor of {live.name} does not get {some_of(lost, 10)}." if lost else None


def check_rename(leaving: AnyManager, live: Live | None, construct_path: str) -> None:
    """For an update that creates a resource, and removes one of the same kind, whose manager this is."""
    owner = leaving.request.owner
    if live is None or live.is_leaving or not owner.owns(live.tags):
        return
    if not (leaving.desired.adopt or markers.is_adopted(live.tags)) and (
        obstacle := leaving.replacement_obstacle(live)
    ):
        raise TerminalError(
            f"this update also removes {leaving.model.noun} {live.name} ({live.id}, {owner.logical_id}), but "
            f"{obstacle}. If the construct was only renamed or moved, {rename_advice(construct_path)}."
        )


def rename_advice(resource_path: str) -> str:
    """`resource_path` is the aws:cdk:path of the resource that leaves, which an app can switch off."""
    old = resource_path.rpartition("/")[0]
    return f"give it moved_from={old!r}" if old else "give it moved_from, with its old id"


def _is_allowed_once(manager: AnyManager, live: Live) -> bool:
    """A name counts only where a successor cannot have the same."""
    named = manager.desired.allow_replacement_of
    return named in (live.id, live.arn) or (manager.model.unique_names and live.is_called(named))


def _allow_once(live: Live) -> str:
    return f"set allow_replacement_of={live.id!r}"


def _refusal(manager: AnyManager, live: Live, forcing: Sequence[str], obstacle: str) -> TerminalError:
    return TerminalError(
        f"changing {', '.join(forcing)} would replace {manager.model.noun} {live.name}, but {obstacle}."
    )
