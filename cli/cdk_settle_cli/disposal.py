"""Releases or deletes one resource, given by its ARN."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial

from cdk_settle_handlers.engine import markers, teardown
from cdk_settle_handlers.engine.converge import SHOW_SECONDS
from cdk_settle_handlers.engine.kind import Kind, Live
from cdk_settle_handlers.engine.markers import Owner
from cdk_settle_handlers.engine.outcomes import Done, Refused, Wait
from cdk_settle_handlers.kinds import TYPE_NAMES, kind_for

from . import consequences
from .account import Account
from .consequences import Consequence
from .driver import Job, Progress, drive, silently
from .errors import CommandError
from .holders import Holders, is_marked
from .inventory import Item, item_for

_EMR_ARN = r"arn:[^:]+:elasticmapreduce:[^:]*:[^:]*:cluster/"


@dataclass(frozen=True)
class Target:
    item: Item
    live: Live


@dataclass(frozen=True)
class Deletion:
    target: Target
    kind: Kind
    force: bool
    also: list[Consequence]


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
    reader = account.kind(type_name)
    live = reader.observe(physical_id)
    if live is None or not live.exists:
        raise CommandError(f"there is no live {reader.spec.noun} {arn}. `cdk-settle list --all` shows what there is.")
    return Target(item_for(type_name, live, Holders(account)), live)


def release(account: Account, target: Target) -> None:
    def work(kind: Kind) -> Wait | Done:
        live = kind.observe(target.live.id)
        if live is None or not is_marked(live):
            return Done(note="released")
        if not kind.run.count("release"):
            _check_markers_are_as_shown(target, live)
            if holder := Holders(account).of(live):
                holder.stack.check_idle()
            teardown.release(kind, live)
            kind.run.record("release")
        if kind.run.recently("release", SHOW_SECONDS):
            return Wait("removing the markers", 1)
        raise Refused("the markers came back. Check what else manages its tags.")

    drive(account, [Job(target.live.name, account.kind(target.item.type), work)], silently)


def prepare_deletion(account: Account, target: Target, *, force: bool) -> Deletion:
    """What deleting it would do, or an error if it may not be deleted. This only reads."""
    live, type_name = target.live, target.item.type
    if not is_marked(live):
        raise CommandError(f"{live.arn} has no cdk-settle markers, and only our own orphans are deleted.")
    _check_unheld(account, live, force=force, ask_every_stack=True)
    owner = Owner.of(live.tags)
    if owner is None or markers.is_on_loan(live.tags):
        why = "was only adopted, so cdk-settle never owned it" if owner else "has lost a marker that says whose it is"
        raise CommandError(f"{live.name} {why}. Run `cdk-settle release {live.arn}`, then delete it in its service.")
    kind = account.kind(
        type_name, owner, consequences.declare(account.kind(type_name), live, force), physical_id=live.id
    )
    found = list(consequences.of_deleting(kind, live))
    if not force and (needed := [str(one) for one in found if one.needs_force]):
        raise CommandError(
            f"to delete {live.name}, the command must {' and '.join(needed)}. Add --force to allow that."
        )
    return Deletion(target, kind, force, found)


def delete(account: Account, deletion: Deletion, progress: Progress = silently) -> None:
    job = Job(deletion.target.live.name, deletion.kind, partial(_delete, account, deletion), deleting=True)
    drive(account, [job], progress)


def _delete(account: Account, deletion: Deletion, kind: Kind) -> Wait | Done:
    # On every step, since a stack may adopt it while the question is open or while jobs drain.
    live = kind.observe(deletion.target.live.id)
    if live and not live.is_leaving:
        _check_markers_are_as_shown(deletion.target, live)
        _check_unheld(account, live, force=deletion.force)
        _check_nothing_more_goes(deletion, kind, live)
    outcome = teardown.teardown(kind)
    if isinstance(outcome, Done) and live and not live.is_leaving:
        return Wait("making sure that it is gone")
    return Done(note="deleted") if isinstance(outcome, Done) else outcome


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


def _check_nothing_more_goes(deletion: Deletion, kind: Kind, live: Live) -> None:
    """A drain makes tasks come and go, so after the first step only what needs --force counts."""
    has_begun = kind.run.count("teardown")
    unshown = (one for one in consequences.of_deleting(kind, live) if one not in deletion.also)
    if more := [str(one) for one in unshown if one.needs_force or not has_begun]:
        raise Refused(f"the command would now also {' and '.join(more)}, which it did not show. Run it again.")
    kind.run.record("teardown")


def _check_markers_are_as_shown(target: Target, live: Live) -> None:
    if any(live.tags.get(key) != target.live.tags.get(key) for key in markers.MARKER_KEYS):
        raise Refused("its markers have changed since the command began. Run it again.")


def _identify(arn: str) -> tuple[str, str]:
    physical_id = re.sub(f"^{_EMR_ARN}", "", arn)
    for type_name in TYPE_NAMES:
        if kind_for(type_name).recognises(physical_id):
            return type_name, physical_id
    raise CommandError(
        f"{arn!r} is not the ARN of an ECS cluster, a Batch compute environment or an EMR cluster. "
        "`cdk-settle list` shows the ARNs."
    )
