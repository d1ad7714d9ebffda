"""Releases or deletes one resource, given by its ARN."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.driver import Job, Progress, drive, silently
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model import markers
from cdk_settle_handlers.runtime import teardown
from cdk_settle_handlers.runtime.errors import TerminalError
from cdk_settle_handlers.runtime.finding import read_back
from cdk_settle_handlers.runtime.journal_keys import EventKey
from cdk_settle_handlers.runtime.live import Live
from cdk_settle_handlers.runtime.manager import AnyManager
from cdk_settle_handlers.runtime.obstacles import Effect
from cdk_settle_handlers.runtime.outcomes import Done, Pending, Wait
from cdk_settle_handlers.runtime.ownership import Owner
from cdk_settle_handlers.runtime.removal_rules import obstacles_of
from cdk_settle_handlers.runtime.run import MAX_READ_LAG_SECONDS

from .holders import Holders
from .inventory import Item, item_for

_MARKERS_REMOVED = EventKey("release")
_DELETE_BEGUN = EventKey("teardown")


@dataclass(frozen=True)
class Target:
    item: Item
    live: Live


@dataclass(frozen=True)
class Deletion:
    target: Target
    manager: AnyManager
    force: bool
    also: list[Effect]


def region_of(arn: str) -> str | None:
    """None for an EMR cluster's id, which stands for its ARN in the current Region."""
    _identify(arn)
    return arn.split(":")[3] or None if arn.startswith("arn:") else None


def find(account: Account, arn: str) -> Target:
    type_name, physical_id = _identify(arn)
    if arn.startswith("arn:") and (where := arn.split(":")[3:5]) != [account.region, account.id]:
        raise CommandError(
            f"{arn} is in Region {where[0]} of account {where[1]}, but the command is working in {account.region} of "
            f"{account.id}. Give the matching --profile and --region."
        )
    reader = account.manager(type_name)
    live = reader.observe(physical_id)
    if live is None or not live.exists:
        raise CommandError(f"there is no live {reader.model.noun} {arn}. `cdk-settle list --all` shows what there is.")
    return Target(item_for(type_name, live, Holders(account)), live)


def release(account: Account, target: Target) -> None:
    def work(manager: AnyManager) -> Pending | Done:
        live = manager.observe(target.live.id)
        if live is None or not live.has_marker_tags:
            return Done(note="released")
        if not manager.run.count(_MARKERS_REMOVED):
            _check_markers_are_as_shown(target, live)
            if holder := Holders(account).of(live):
                holder.stack.check_idle()
            teardown.release(manager, live)
            manager.run.record(_MARKERS_REMOVED)
        if manager.run.happened_within(_MARKERS_REMOVED, MAX_READ_LAG_SECONDS):
            return Wait("removing the markers", 1)
        raise TerminalError("the markers came back. Check what else manages its tags.")

    drive(account, [Job(target.live.name, account.manager(target.item.type), work)], silently)


def prepare_deletion(account: Account, target: Target, *, force: bool) -> Deletion:
    """What deleting it would do, or an error if it may not be deleted. This only reads."""
    live, type_name = target.live, target.item.type
    if not live.has_marker_tags:
        raise CommandError(f"{live.arn} has no cdk-settle markers, and only our own orphans are deleted.")
    _check_unheld(account, live, force=force, ask_every_stack=True)
    owner = Owner.of(live.tags)
    if owner is None or markers.is_adopted(live.tags):
        why = "was only adopted, so cdk-settle never owned it" if owner else "has lost a marker that says whose it is"
        raise CommandError(f"{live.name} {why}. Run `cdk-settle release {live.arn}`, then delete it in its service.")
    reader = account.manager(type_name)
    forced = {name: force for obstacle in obstacles_of(reader, live) for name in obstacle.forced_by}
    declaration = reader.model(**read_back(reader, live), **forced).for_orphan_deletion()
    manager = account.manager(type_name, owner, declaration, physical_id=live.id)
    effects = _effects_of_deleting(manager, live)
    if not force and (needed := [str(effect) for effect, needs_force in effects.items() if needs_force]):
        raise CommandError(
            f"to delete {live.name}, the command must {' and '.join(needed)}. Add --force to allow that."
        )
    return Deletion(target, manager, force, list(effects))


def delete(account: Account, deletion: Deletion, progress: Progress = silently) -> None:
    job = Job(deletion.target.live.name, deletion.manager, partial(_delete, account, deletion), deleting=True)
    drive(account, [job], progress)


def _delete(account: Account, deletion: Deletion, manager: AnyManager) -> Pending | Done:
    # On every step, since a stack may adopt it while the question is open or while jobs drain.
    live = manager.observe(deletion.target.live.id)
    if live and not live.is_deleting_or_deleted:
        _check_markers_are_as_shown(deletion.target, live)
        _check_unheld(account, live, force=deletion.force)
        _check_nothing_more_goes(deletion, manager, live)
    outcome = teardown.teardown(manager)
    if isinstance(outcome, Done) and live and not live.is_deleting_or_deleted:
        return Wait("making sure that it is gone")
    return Done(note="deleted") if isinstance(outcome, Done) else outcome


def _effects_of_deleting(manager: AnyManager, live: Live) -> dict[Effect, bool]:
    """Each with whether it needs --force."""
    return {effect: obstacle.needs_force for obstacle in obstacles_of(manager, live) for effect in obstacle.effects()}


def _check_unheld(account: Account, live: Live, *, force: bool, ask_every_stack: bool = False) -> None:
    holder = Holders(account).of(live, ask_every_stack=ask_every_stack)
    if holder is None or (holder.failed_to_delete and force):
        return
    fix = (
        "That stack failed to delete it: add --force to do so from here."
        if holder.failed_to_delete
        else "Remove the construct and deploy, or destroy the stack."
    )
    raise CommandError(f"{live.name} is no orphan: {holder} holds it. {fix}")


def _check_nothing_more_goes(deletion: Deletion, manager: AnyManager, live: Live) -> None:
    """A drain makes tasks come and go, so after the first step only what needs --force counts."""
    has_begun = manager.run.count(_DELETE_BEGUN)
    unshown = {one: force for one, force in _effects_of_deleting(manager, live).items() if one not in deletion.also}
    if more := [str(effect) for effect, needs_force in unshown.items() if needs_force or not has_begun]:
        raise TerminalError(f"the command would now also {' and '.join(more)}, which it did not show. Run it again.")
    manager.run.record(_DELETE_BEGUN)


def _check_markers_are_as_shown(target: Target, live: Live) -> None:
    if any(live.tags.get(key) != target.live.tags.get(key) for key in markers.MARKER_KEYS):
        raise TerminalError("its markers have changed since the command began. Run it again.")


def _identify(arn: str) -> tuple[str, str]:
    for type_name, kind in KINDS.items():
        if kind.model.is_id(physical_id := kind.model.id_from_arn(arn)):
            return type_name, physical_id
    nouns = (kind.model.noun for kind in KINDS.values())
    *others, last = (f"{'an' if noun[0] in 'AEIOUaeiou' else 'a'} {noun}" for noun in nouns)
    raise CommandError(f"{arn!r} is not the ARN of {', '.join(others)} or {last}. `cdk-settle list` shows the ARNs.")
