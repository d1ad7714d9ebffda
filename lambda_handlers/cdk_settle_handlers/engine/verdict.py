"""Decides what a declaration means for the live cloud. It only reads, so a plan and a deploy decide alike."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from . import markers
from .changes import Change, compare_tags
from .common import Switch
from .kind import Kind, Live
from .outcomes import Refused


class Action(StrEnum):
    CREATE = "create"
    REPLACE = "replace"
    ADOPT = "adopt"
    KEEP = "keep"
    LEAVE = "leave"
    """Succeed without a write."""


@dataclass(frozen=True)
class Verdict:
    action: Action
    live: Live | None = None
    forcing: tuple[str, ...] = ()
    """The properties that force a replacement."""


def judge(kind: Kind) -> Verdict:
    """The verdict on a Create or an Update, or `Refused`."""
    physical_id = kind.request.physical_id
    return judge_observed(kind, kind.observe(physical_id) if physical_id and kind.recognises(physical_id) else None)


def judge_observed(kind: Kind, live: Live | None) -> Verdict:
    """The same, for a caller that has already observed the resource that the stack holds."""
    physical_id = kind.request.physical_id
    if kind.run.memo.rolling_back and (verdict := _judge_rollback(kind, live)):
        return verdict
    if physical_id and (remains := kind.ran_its_course(live)) and not _adopts_another(kind, remains):
        forcing = forcing_properties(kind, remains)
        if not forcing:
            return Verdict(Action.LEAVE, remains)
    if kind.desired["adopt"]:
        return _judge_adoption(kind, live)
    if live is None or live.is_leaving:
        return Verdict(Action.CREATE)
    if not kind.request.owner.owns(live.tags):
        raise not_ours(kind, live)
    if forcing := forcing_properties(kind, live):
        _check_replacement(kind, live, forcing)
        return Verdict(Action.REPLACE, live, forcing)
    return Verdict(Action.KEEP, live)


def forcing_properties(kind: Kind, live: Live) -> tuple[str, ...]:
    """The declared properties that this live resource cannot take on."""
    spec, previous = kind.spec, kind.previous
    stamped = live.tags.get(markers.FINGERPRINT)
    if stamped == spec.fingerprint(kind.desired):
        props = []
    elif previous is not None and (stamped == spec.fingerprint(previous) or not live.described):
        # The live fingerprint vouches for the earlier declaration, which is exact where a read-back is not.
        props = spec.forcing(previous, kind.desired)
    else:
        read_back = spec.forcing(spec.canonical(kind.created_with(live)), kind.desired)
        props = [prop for prop in read_back if not (prop.aws_chooses and kind.desired[prop.name] == prop.default)]
    renamed = [spec.name_prop] if kind.fixed_name not in (None, live.name) else []
    return tuple(dict.fromkeys(renamed + [prop.label for prop in props]))


def differences(kind: Kind, live: Live) -> list[Change]:
    """Everything that must change in place, tags and markers included."""
    desired, previous = kind.desired, kind.previous
    wanted = dict(desired["tags"])
    # A rollback keeps a resource that the failed update made otherwise, and must not then say that it matches.
    if not (kind.run.memo.rolling_back and previous and kind.spec.forcing(desired, previous)):
        wanted[markers.FINGERPRINT] = kind.spec.fingerprint(desired)
    if markers.REQUEST not in live.tags or (markers.is_on_loan(live.tags) and not desired["adopt"]):
        wanted[markers.REQUEST] = markers.OWNED + kind.request.id
    tags = compare_tags(live.tags, wanted, kind.removable_tags("tags", live.tags))
    return [*kind.diff(live), *tags]


def find_adoptee(kind: Kind, reference: str) -> Live | None:
    place = kind.request.owner.stack_id.split(":")[3:5]
    if reference.startswith("arn:") and reference.split(":")[3:5] != place:
        raise Refused(f"adopt is {reference!r}, but must be in this stack's Region and account, {' and '.join(place)}.")
    candidates = [kind.observe(reference)] if kind.spec.is_id_or_arn(reference) else [*kind.named(reference)]
    found = [live for live in candidates if live and not live.is_leaving]
    if len(found) > 1:
        ids = ", ".join(live.id for live in found)
        raise Refused(f"adopt is {reference!r}, but {len(found)} have that name: {ids}. Give one of these ids.")
    return found[0] if found else None


def not_ours(kind: Kind, live: Live) -> Refused:
    owner = markers.Owner.of(live.tags)
    if owner == kind.request.owner:
        return Refused(
            f"{kind.spec.noun} {live.name} already exists: an earlier deploy of this construct retained it, or could "
            f"not remove it. To take it back, set adopt={live.name!r}; or run `cdk-settle delete {live.arn}`."
        )
    whose = f"is marked as belonging to {owner}" if owner else "does not carry this stack's markers"
    return Refused(
        f"{kind.spec.noun} {live.name} already exists and {whose}, so it was left untouched. "
        f"To take it over, set adopt={live.name if kind.spec.unique_names else live.id!r}; "
        f"otherwise use another {kind.spec.name_prop}, or remove the construct."
    )


def _adopts_another(kind: Kind, live: Live) -> bool:
    return kind.desired["adopt"] not in (None, live.id, live.arn, live.name)


def _judge_adoption(kind: Kind, held: Live | None) -> Verdict:
    reference, noun = kind.desired["adopt"], kind.spec.noun
    if kind.run.forbids(Switch.ADOPTION):
        raise Refused(f"adopt is {reference!r}, but the StrictProfile forbids adoption. Remove adopt, or allow it.")
    holds_one = held is not None and not held.is_leaving
    live = held if held and holds_one and not _adopts_another(kind, held) else find_adoptee(kind, reference)
    if live is None:
        raise Refused(f"adopt is {reference!r}, but there is no such {noun}. Correct it, or remove it to make one.")
    if held and holds_one and live.id != held.id and kind.request.owner.owns(held.tags):
        _check_may_let_go(kind, held, ("adopt",))
    ours = kind.request.owner.owns(live.tags)
    holder = None if ours else kind.run.stacks.holder((live.id, live.arn, live.name), live.tags)
    if holder and holder != kind.request.owner:
        raise Refused(
            f"{noun} {live.name} cannot be adopted: {holder} still holds it. Retain it and remove it from that "
            "stack first, or, if it is a cdk-settle resource, run `cdk-settle release` on its ARN."
        )
    if forcing := forcing_properties(kind, live):
        raise Refused(
            f"{noun} {live.name} cannot be adopted: it was made with a different {', '.join(forcing)}, which cannot "
            "change in place. Declare what it has; to replace it, first deploy once more without adopt."
        )
    return Verdict(Action.KEEP if ours and live.id == kind.request.physical_id else Action.ADOPT, live)


def _check_may_let_go(kind: Kind, live: Live, forcing: tuple[str, ...]) -> None:
    obstacle = kind.replacement_obstacle(live)
    if kind.run.forbids(Switch.REPLACEMENT):
        obstacle = "the StrictProfile forbids replacement. Undo the change, or allow replacement"
    if obstacle:
        raise _not_replaceable(kind, live, forcing, obstacle)


def _check_replacement(kind: Kind, live: Live, forcing: tuple[str, ...]) -> None:
    _check_may_let_go(kind, live, forcing)
    if kind.spec.unique_names and kind.fixed_name == live.name:
        obstacle = f"two of one name cannot exist. Change {kind.spec.name_prop} as well, or remove it"
        raise _not_replaceable(kind, live, forcing, obstacle)
    if markers.is_on_loan(live.tags) or (kind.previous and kind.previous["adopt"]):
        # The clean-up Delete would carry `adopt`, and so leave the old resource running.
        obstacle = "it is only adopted. Remove adopt in one deploy, and make this change in the next"
        raise _not_replaceable(kind, live, forcing, obstacle)


def _not_replaceable(kind: Kind, live: Live, forcing: tuple[str, ...], obstacle: str) -> Refused:
    return Refused(f"changing {', '.join(forcing)} would replace {kind.spec.noun} {live.name}, but {obstacle}.")


def _judge_rollback(kind: Kind, live: Live | None) -> Verdict | None:
    """A rollback makes and replaces nothing, and does not fail over what the failed update could not touch either."""
    physical_id = kind.request.physical_id or ""
    if live is None:
        return Verdict(Action.LEAVE, kind.remains_of(physical_id)) if kind.recognises(physical_id) else None
    if live.is_leaving or not kind.request.owner.owns(live.tags):
        return Verdict(Action.LEAVE, live)
    redeclared = kind.was_redeclared(kind.spec.name_prop) or kind.was_redeclared("adopt")
    made_by_the_failed_deploy = live.tags.get(markers.REQUEST, "").removeprefix(markers.ADOPTED)
    if made_by_the_failed_deploy in kind.run.memo.abandoned and (redeclared or forcing_properties(kind, live)):
        return Verdict(Action.KEEP, _predecessor(kind, live) or live)
    return Verdict(Action.KEEP, live)


def _predecessor(kind: Kind, successor: Live) -> Live | None:
    """The resource that a finished replacement took over from. CloudFormation keeps it until the clean-up."""
    fingerprint = kind.spec.fingerprint(kind.desired)
    matching = [
        live
        for live in kind.owned()
        if live.id != successor.id
        and not live.is_leaving
        and live.tags.get(markers.FINGERPRINT) == fingerprint
        and kind.fixed_name in (None, live.name)
    ]
    return matching[0] if len(matching) == 1 else None
