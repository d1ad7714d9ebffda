"""Checks whether an update may remove or replace a resource. The checks only read, and run before any write."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..model import markers
from ..model.losses import Loss, LossType
from ..model.resource import ResourceModel
from ..model.timeouts import request_time_limit
from .capabilities import HasObstacles
from .decision import WriteSituation, WriteVerdict, decide, explain_losses, name_losses
from .errors import TerminalError
from .journal_keys import WAITING_FOR_WORK
from .live import Live
from .manager import AnyManager
from .obstacles import Obstacle
from .outcomes import Wait

POLL_SECONDS = 30


class LossesByVerdict(NamedTuple):
    """What a delete would destroy, grouped by whether that is allowed, must be waited for, or is refused."""

    allowed: Sequence[Loss] = ()
    awaited: Sequence[Loss] = ()
    refused: Sequence[Loss] = ()

    @classmethod
    def of(cls, losses: Iterable[Loss], situation: WriteSituation) -> LossesByVerdict:
        verdicts = [(one, decide(one, situation)) for one in losses]
        order = (WriteVerdict.ALLOW, WriteVerdict.WAIT, WriteVerdict.REFUSE)
        return cls(*([one for one, verdict in verdicts if verdict is wanted] for wanted in order))

    @property
    def objections(self) -> list[Loss]:
        return [*self.refused, *self.awaited]


def obstacles_of(manager: AnyManager, live: Live) -> Sequence[Obstacle[ResourceModel]]:
    return manager.obstacles(live) if isinstance(manager, HasObstacles) else ()


def losses_of(obstacles: Iterable[Obstacle[ResourceModel]], situation: WriteSituation) -> list[Loss]:
    return [loss for obstacle in obstacles for loss in obstacle.losses(situation)]


def decide_on_future_delete(
    manager: AnyManager, live: Live, situation: WriteSituation, staying: Collection[str] = ()
) -> LossesByVerdict:
    """Decide ahead of time on the delete that an update's clean-up would send.

    By then CloudFormation will have moved or deleted the stack's own services and queues, apart from those whose
    physical ids are `staying`.
    """
    losses = losses_of(obstacles_of(manager, live), situation)
    if any(one.physical_id for one in losses):
        going = manager.run.stacks.own_ids(manager.request.owner.stack_id).difference(staying)
        losses = [one for one in losses if one.physical_id not in going]
    return LossesByVerdict.of(losses, situation)


def retiring_resources(manager: AnyManager) -> list[Live]:
    """The replaced resources of this logical id that are still finishing their work."""
    ids = manager.run.waiters.retiring_ids(manager.request.owner) if manager.run.waiters else []
    return [live for live in manager.describe(ids) if live.exists and is_retiring(manager, live)] if ids else []


def is_retiring(manager: AnyManager, live: Live) -> bool:
    return manager.request.owner.owns(live.tags) and markers.retiring_since(live.tags) is not None


def needed_props_to_be_deleted(manager: AnyManager, before: ResourceModel, after: ResourceModel) -> list[str]:
    """The props whose earlier values running work needs, and that CloudFormation may delete in its clean-up."""
    return [
        prop
        for prop, values in before.dependencies_removed_by(after).items()
        if prop in before.props_with_stack_permissions
        or manager.run.stacks.may_delete(
            manager.request.owner, values, after.resources_named_by(prop) - before.resources_named_by(prop)
        )
    ]


class DependentWork(NamedTuple):
    """Running work that needs something which the update would delete."""

    live: Live
    work: Sequence[Loss]
    props: Sequence[str]

    def __str__(self) -> str:
        return f"{self.live.name} has {name_losses(self.work)}, which may need its earlier {', '.join(self.props)}"


def find_dependent_work(manager: AnyManager, held: Live | None, *, is_replaced: bool) -> DependentWork | None:
    request = manager.request
    if not (request.previous and request.previous.dependencies_removed_by(request.desired)):
        return None
    is_concerned = held and not held.is_deleting_or_deleted and (is_replaced or manager.work_outlasts_updates)
    as_replaced = manager.for_request(replace(request, desired=request.previous, successor=request.desired))
    for live in [*([held] if held and is_concerned else []), *retiring_resources(manager)]:
        losses = losses_of(obstacles_of(as_replaced, live), WriteSituation.REPLACEMENT)
        work = [one for one in LossesByVerdict.of(losses, WriteSituation.REPLACEMENT).objections if one.ends_by_itself]
        if work and (props := needed_props_to_be_deleted(manager, request.previous, request.desired)):
            return DependentWork(live, work, props)
    return None


def max_wait_for_work(declaration: ResourceModel) -> int:
    """How long an update waits for running work before it fails: half its timeout, so that the change has the rest."""
    return request_time_limit(declaration.timeout) // 2


def wait_for_dependent_work(manager: AnyManager, held: Live | None, *, is_replaced: bool) -> Wait | None:
    """Wait until no running work needs what the update would delete, and then return None."""
    if manager.run.rolling_back or not (found := find_dependent_work(manager, held, is_replaced=is_replaced)):
        return None
    if manager.run.has_waited_less_than(WAITING_FOR_WORK, max_wait_for_work(manager.desired)):
        return Wait(str(found), POLL_SECONDS)
    raise TerminalError(
        f"this update may delete the earlier {', '.join(found.props)} of {manager.model.noun} {found.live.name}, "
        f"but {explain_losses(found.work, WriteSituation.REPLACEMENT)}"
    )


def removal_refusal(manager: AnyManager, live: Live, losses: Sequence[Loss], construct_path: str) -> TerminalError:
    where = f"{live.name} ({live.id}, {manager.request.owner.logical_id})"
    return TerminalError(
        f"this update removes {manager.model.noun} {where}, but {explain_losses(losses, WriteSituation.REMOVAL)} "
        f"If the construct was only renamed or moved within its stack, {rename_advice(construct_path)}."
    )


def still_retiring_message(manager: AnyManager, earlier: Live) -> str:
    return (
        f"this update removes {manager.request.owner.logical_id}, whose earlier {manager.model.noun} {earlier.name} is "
        f"still retiring, and would then never be deleted. Wait for its work, or run `cdk-settle delete {earlier.id}`."
    )


def check_rename(leaving: AnyManager, live: Live, construct_path: str) -> None:
    """Refuse an update that retains a protected resource and creates a similar one, as a rename would."""
    refused = decide_on_future_delete(leaving, live, WriteSituation.REMOVAL).refused
    if protections := [one for one in refused if one.type is LossType.ENDS_PROTECTED_RESOURCE]:
        raise TerminalError(
            f"this update creates another {leaving.model.noun}, and leaves {live.name} ({live.id}) running outside "
            f"the stack, though it has {name_losses(protections)}. If the construct was only renamed or moved "
            f"within its stack, {rename_advice(construct_path)}. Otherwise remove it in a deploy of its own."
        )


def rename_advice(resource_path: str) -> str:
    """The advice to use `moved_from`. `resource_path` is the removed resource's aws:cdk:path, and may be empty."""
    old = resource_path.rpartition("/")[0]
    return f"give it moved_from={old!r}" if old else "give it moved_from, with its old id"
