"""The one decision on destructive writes. A deploy, a rollback, a plan and every repair ask here."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto

from ..model.losses import Consent, Harm, Loss
from ..model.wording import some_of


class Situation(Enum):
    # Changes in place.
    UPDATE = auto()
    UPDATE_ROLLBACK = auto()
    RECONCILE = auto()
    DRIFT_CHECK = auto()
    # Deletes.
    REPLACEMENT = auto()
    REMOVAL = auto()
    """An update no longer declares the resource."""
    ROLLBACK = auto()
    """The update that made the resource has failed."""
    FAILED_CREATE = auto()
    """The first deploy of the stack has failed."""
    DESTROY = auto()


class Verdict(Enum):
    ALLOW = auto()
    CONFIRM = auto()
    """Allowed once a person has been shown the loss, and has agreed."""
    WAIT = auto()
    """The work must end by itself first."""
    SKIP = auto()
    """The change is left out. It remains as drift, and the rest goes ahead."""
    REFUSE = auto()


def decide(loss: Loss, situation: Situation, *, is_redeclared: bool = True) -> Verdict:
    """`is_redeclared` is for a change in place: whether this deploy changed the prop that it follows from."""
    if situation is Situation.DRIFT_CHECK:
        return Verdict.SKIP
    if situation is Situation.RECONCILE:
        return Verdict.SKIP if loss.harm is Harm.ENDS_PROTECTED_RESOURCE else Verdict.CONFIRM
    if _is_allowed(loss, situation, is_redeclared):
        return Verdict.ALLOW
    # A rollback that failed would leave the stack unusable.
    if situation is Situation.UPDATE_ROLLBACK or not is_redeclared:
        return Verdict.SKIP
    may_wait = situation is Situation.ROLLBACK or loss.consent is Consent.DEFAULT
    return Verdict.WAIT if loss.ends_by_itself and may_wait else Verdict.REFUSE


def _is_allowed(loss: Loss, situation: Situation, is_redeclared: bool) -> bool:
    match loss.harm, situation:
        case Harm.REMOVES_SAFEGUARD, _:
            return is_redeclared
        case Harm.ENDS_PROTECTED_RESOURCE, Situation.ROLLBACK | Situation.FAILED_CREATE:
            return True
        case Harm.ENDS_PROTECTED_RESOURCE, _:
            return loss.consent is Consent.GIVEN and situation in (Situation.REMOVAL, Situation.DESTROY)
        case Harm.ENDS_WORK, Situation.FAILED_CREATE:
            return loss.consent is not Consent.REQUIRED
        case Harm.ENDS_WORK, Situation.DESTROY:
            return loss.consent in (Consent.GIVEN, Consent.DEFAULT)
        case _:
            return loss.consent is Consent.GIVEN


def named(losses: Sequence[Loss]) -> str:
    return some_of([one.what for one in losses])


def explained(losses: Sequence[Loss], situation: Situation) -> str:
    """What stands in the way, what to do about it, and the props that would allow it."""
    # A Delete carries the props that were deployed, so for it a prop counts only after a deploy of its own.
    is_deployed_first = situation is Situation.REMOVAL
    advice = []
    for one in losses:
        helps = one.allowed_by and (is_deployed_first or one.harm is Harm.ENDS_WORK)
        allowing = f"deploy {one.allowed_by} first" if is_deployed_first else f"set {one.allowed_by}"
        advice.append(f"{one.remedy}. To end it instead, {allowing}." if helps else f"{one.remedy}.")
    return " ".join([f"it has {named(losses)}.", *dict.fromkeys(advice)])


def explained_after_a_delete(losses: Sequence[Loss], situation: Situation, arn: str) -> str:
    """No deploy can bring a prop to a resource that has left its stack, or to a stack whose destroy has failed."""
    advice = dict.fromkeys(f"{one.remedy}." for one in losses)
    props = " and ".join(dict.fromkeys(one.allowed_by for one in losses if one.allowed_by))
    earlier = f"Only a deploy of {props} beforehand would have allowed this. " if props else ""
    again = " Then destroy again." if situation is Situation.DESTROY else ""
    now = f"To end it now, run `cdk-settle delete {arn} --force`."
    return " ".join([f"it has {named(losses)}.", *advice]) + f"{again} {earlier}{now}"
