"""Decides whether a destructive write may go ahead. Deploys, rollbacks, plans and repairs all call `decide`."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto

from ..model.losses import Loss, LossType, PropConsent
from ..model.wording import list_first_few


class WriteSituation(Enum):
    """The operation during which a destructive write would be made."""

    # These situations change a resource in place.
    UPDATE = auto()
    UPDATE_ROLLBACK = auto()
    RECONCILE = auto()
    DRIFT_CHECK = auto()
    # These situations delete a resource.
    REPLACEMENT = auto()
    REMOVAL = auto()
    """An update no longer declares the resource."""
    ROLLBACK = auto()
    """The update that made the resource has failed."""
    FAILED_CREATE = auto()
    """The first deploy of the stack has failed."""
    DESTROY = auto()


class WriteVerdict(Enum):
    ALLOW = auto()
    CONFIRM = auto()
    """The write is allowed once a person has seen what it destroys, and has agreed."""
    WAIT = auto()
    """The write must wait until the running work has ended."""
    SKIP = auto()
    """The change is skipped and remains as drift, while the other changes go ahead."""
    REFUSE = auto()


def decide(loss: Loss, situation: WriteSituation, *, is_redeclared: bool = True) -> WriteVerdict:
    """Give the verdict on one loss. `is_redeclared` says whether this deploy changed the prop that causes it."""
    if situation is WriteSituation.DRIFT_CHECK:
        return WriteVerdict.SKIP
    if situation is WriteSituation.RECONCILE:
        return WriteVerdict.SKIP if loss.type is LossType.ENDS_PROTECTED_RESOURCE else WriteVerdict.CONFIRM
    if _is_allowed(loss, situation, is_redeclared):
        return WriteVerdict.ALLOW
    # A rollback that failed would leave the stack unusable.
    if situation is WriteSituation.UPDATE_ROLLBACK or not is_redeclared:
        return WriteVerdict.SKIP
    may_wait = situation is WriteSituation.ROLLBACK or loss.consent is PropConsent.DEFAULT
    return WriteVerdict.WAIT if loss.ends_by_itself and may_wait else WriteVerdict.REFUSE


def _is_allowed(loss: Loss, situation: WriteSituation, is_redeclared: bool) -> bool:
    match loss.type, situation:
        case LossType.REMOVES_SAFEGUARD, _:
            return is_redeclared
        case LossType.ENDS_PROTECTED_RESOURCE, WriteSituation.ROLLBACK | WriteSituation.FAILED_CREATE:
            return True
        case LossType.ENDS_PROTECTED_RESOURCE, _:
            return loss.consent is PropConsent.GIVEN and situation in (WriteSituation.REMOVAL, WriteSituation.DESTROY)
        case LossType.ENDS_WORK, WriteSituation.FAILED_CREATE:
            return loss.consent is not PropConsent.REQUIRED
        case LossType.ENDS_WORK, WriteSituation.DESTROY:
            return loss.consent in (PropConsent.GIVEN, PropConsent.DEFAULT)
        case _:
            return loss.consent is PropConsent.GIVEN


def name_losses(losses: Sequence[Loss]) -> str:
    return list_first_few([one.what for one in losses])


def explain_losses(losses: Sequence[Loss], situation: WriteSituation) -> str:
    """A message that names the losses, what to do about them, and the props that would allow them."""
    # A Delete request has the props that were last deployed, so a new prop needs a deploy of its own first.
    is_deployed_first = situation is WriteSituation.REMOVAL
    advice = []
    for one in losses:
        helps = one.allowed_by and (is_deployed_first or one.type is LossType.ENDS_WORK)
        allowing = f"deploy {one.allowed_by} first" if is_deployed_first else f"set {one.allowed_by}"
        advice.append(f"{one.remedy}. To end it instead, {allowing}." if helps else f"{one.remedy}.")
    return " ".join([f"it has {name_losses(losses)}.", *dict.fromkeys(advice)])


def explain_refused_delete(losses: Sequence[Loss], situation: WriteSituation, arn: str) -> str:
    """The message for a refused Delete, when it is too late to deploy a prop that would allow it."""
    advice = dict.fromkeys(f"{one.remedy}." for one in losses)
    props = " and ".join(dict.fromkeys(one.allowed_by for one in losses if one.allowed_by))
    earlier = f"Only a deploy of {props} beforehand would have allowed this. " if props else ""
    again = " Then destroy again." if situation is WriteSituation.DESTROY else ""
    now = f"To end it now, run `cdk-settle delete {arn} --force`."
    return " ".join([f"it has {name_losses(losses)}.", *advice]) + f"{again} {earlier}{now}"
