"""Refuses an update that would remove a busy or protected resource, before that update has changed any of ours.

A resource that leaves its stack gets no request until CloudFormation's clean-up. A refusal there fails nothing, and
its roles are deleted all the same. The check's properties say what the new template has:

    Resources   the logical ids of our resources in this stack
    Launched    those of them whose names are not unique, and that are not adopted
    Digests     for each of them, a hash of the plain values that can replace or end it
    Users       the stack's services and job queues that name one of our resources in plain text
    Stacks      the other stacks of the same root, for the one check among them that answers for those without a check
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from botocore.exceptions import ClientError

from ..aws.errors import DENIED, describe_error, ignoring, matches
from ..kinds import KINDS
from ..model.resource import METADATA_KEY, RETAINED_KEY
from ..runtime.checkpoint import DeleteReason
from ..runtime.decision import WriteSituation, name_losses
from ..runtime.errors import TerminalError
from ..runtime.journal_keys import EventKey, TimerKey
from ..runtime.live import Live
from ..runtime.manager import AnyManager
from ..runtime.outcomes import Done, Wait
from ..runtime.removal_rules import (
    POLL_SECONDS,
    check_rename,
    decide_on_future_delete,
    max_wait_for_work,
    removal_refusal,
    retiring_resources,
    still_retiring_message,
)
from ..runtime.run import MAX_READ_LAG_SECONDS, Request
from ..runtime.teardown import DeleteAction, delete_action_for
from . import update_check
from .protocol import CHECKED, FOREIGN, NESTED_STACK
from .request_handler import UpdateCheckHandler
from .stack_reader import ResourceState
from .stacks import CloudFormationStacks
from .waiter import Event

PHYSICAL_ID = "settle:removal-check"

_UPDATES_CHECKED = EventKey("updates")
_WAITED_FOR_WORK = EventKey("waited")
_POLICY_DELAY = TimerKey("denied")


class RemovalCheckHandler(UpdateCheckHandler):
    def nothing_to_check(self) -> Done:
        return Done(PHYSICAL_ID)

    def step(self, manager: AnyManager) -> Wait | Done:
        # Only an update that is going forward removes anything.
        is_updating = self.stacks.is_updating(self.event["StackId"])
        return _check(manager, self.stacks, self.event) if is_updating else Done(PHYSICAL_ID)


def _check(manager: AnyManager, stacks: CloudFormationStacks, event: Event) -> Wait | Done:
    run = manager.run
    run.checkpoint.history.delete_reason = DeleteReason.CLEAN_UP.value
    # The progress is saved, so that a throttled step need not check the same resources again.
    passed, waits = run.checkpoint.searches.checked, []
    for held in (one for one in _removed_resources(stacks, event) if one.physical_id not in passed):
        if not run.has_time:
            return Wait("checking the resources that this update removes", 0)
        if waiting := _check_one(manager, stacks, event, held):
            waits.append(waiting)
        else:
            passed.append(held.physical_id)
    if not run.count(_UPDATES_CHECKED) and (waiting := _check_updates(manager, stacks, event)):
        return waiting
    if waits:
        run.record(_WAITED_FOR_WORK)
        return waits[0]
    if run.count(_WAITED_FOR_WORK):
        run.forget(_WAITED_FOR_WORK)
        passed.clear()
        return Wait("making sure that no other resource has been given work meanwhile", 0)
    return Done(PHYSICAL_ID)


def users_of(live: Live, users: Iterable[Mapping[str, Any]]) -> list[str]:
    """The logical ids of the services and job queues, among the check's `Users`, that name this resource."""
    return [user["LogicalId"] for user in users if any(map(live.is_identified_by, user["Uses"]))]


def _check_updates(checker: AnyManager, stacks: CloudFormationStacks, event: Event) -> Wait | None:
    run = checker.run
    # A denied read is no failure here, because each resource's own Update repeats these checks.
    with ignoring(DENIED):
        for manager in update_check.updates(checker, stacks, event):
            if (key := f"update of {manager.request.physical_id}") not in run.checkpoint.searches.checked:
                update_check.check_update(manager)
                run.checkpoint.searches.checked.append(key)
                if not run.has_time:
                    return Wait("checking the resources that this update changes", 0)
    run.record(_UPDATES_CHECKED)
    return None


def _check_one(checker: AnyManager, stacks: CloudFormationStacks, event: Event, held: ResourceState) -> Wait | None:
    try:
        return _check_removal(checker, stacks, event, held)
    except ClientError as error:
        if not matches(error, DENIED):
            raise
        if held.owner.stack_id != event["StackId"]:
            # The provider may lack the permissions for another stack's kinds. That resource's Delete still refuses.
            return None
        if checker.run.has_waited_less_than(_POLICY_DELAY, MAX_READ_LAG_SECONDS):
            return Wait("waiting for the provider's permissions to take effect", 10)
        raise TerminalError(
            f"this update removes {held.physical_id} ({held.owner.logical_id}), which the provider may not read, and "
            f"so could not delete: {describe_error(error)}. If the update also changes the provider's role, remove the "
            "construct in a deploy of its own. Otherwise look for a policy that denies the action."
        ) from None


def _check_removal(checker: AnyManager, stacks: CloudFormationStacks, event: Event, held: ResourceState) -> Wait | None:
    kind, metadata = KINDS[held.type].manager, stacks.metadata(held.owner)
    is_retained, path = _is_retained(metadata), metadata.get("aws:cdk:path", "")
    if not kind.model.is_id(held.physical_id):
        return None
    deployed = kind.model.decode_leniently(metadata.get(METADATA_KEY, {}))
    manager = kind(replace(checker.run, request=Request(checker.request.id, held.owner, deployed, held.physical_id)))
    has_time = checker.run.elapsed < max_wait_for_work(manager.desired)
    if is_retained:
        return _check_retained(manager, path, has_time=has_time, is_renamed=_launches_another(stacks, event))
    for live in filter(None, (manager.observe(held.physical_id), *retiring_resources(manager))):
        if live.is_deleting_or_deleted or delete_action_for(manager, live) is not DeleteAction.DELETE:
            continue
        ids = users_of(live, event["ResourceProperties"].get("Users", []))
        staying = {one.physical_id for one in stacks.held(event["StackId"]) if one.owner.logical_id in ids}
        verdicts = decide_on_future_delete(manager, live, WriteSituation.REMOVAL, staying)
        if verdicts.refused or (verdicts.awaited and not has_time):
            raise removal_refusal(manager, live, verdicts.objections, path)
        if verdicts.awaited:
            return Wait(f"{live.name} is to be removed, and still has {name_losses(verdicts.awaited)}", POLL_SECONDS)
    return None


def _check_retained(manager: AnyManager, path: str, *, has_time: bool, is_renamed: bool) -> Wait | None:
    """For a removed but retained resource: wait for its retiring predecessors, which nothing deletes later."""
    live = manager.observe(str(manager.request.physical_id)) if is_renamed else None
    if live and not live.is_deleting_or_deleted and delete_action_for(manager, live) is DeleteAction.DELETE:
        check_rename(manager, live, path)
    for earlier in (one for one in retiring_resources(manager) if not one.is_deleting_or_deleted):
        if not has_time:
            raise TerminalError(still_retiring_message(manager, earlier))
        return Wait(f"{earlier.name} is still retiring, and its construct is to be removed", POLL_SECONDS)
    return None


def _launches_another(stacks: CloudFormationStacks, event: Event) -> bool:
    held = {one.owner.logical_id for one in stacks.held(event["StackId"])}
    return not held.issuperset(event["ResourceProperties"].get("Launched", []))


def _removed_resources(stacks: CloudFormationStacks, event: Event) -> Iterator[ResourceState]:
    own, properties = event["StackId"], event["ResourceProperties"]
    declared = properties.get("Resources", [])
    yield from (one for one in stacks.held(own) if one.type in KINDS and one.owner.logical_id not in declared)
    if "Stacks" in properties:
        roles = {one["Path"]: one["Role"] for one in properties["Stacks"]}
        with ignoring(DENIED):
            yield from _in_stacks_without_check(stacks, stacks.root_of(own), "/", roles)


def _in_stacks_without_check(
    stacks: CloudFormationStacks, stack_id: str, path: str, roles: Mapping[str, str]
) -> Iterator[ResourceState]:
    """Our resources in the stacks that no longer have a removal check, and so no longer declare any."""
    for held in stacks.held(stack_id):
        if held.type in KINDS and roles.get(path) != CHECKED:
            yield held
        elif held.type == NESTED_STACK and held.physical_id:
            nested = f"{path}{held.owner.logical_id}/"
            if nested not in roles and not _is_retained(stacks.metadata(held.owner)):
                yield from _in_stacks_without_check(stacks, held.physical_id, nested, {})
            elif roles.get(nested, FOREIGN) != FOREIGN:
                yield from _in_stacks_without_check(stacks, held.physical_id, nested, roles)


def _is_retained(metadata: Mapping[str, Any]) -> bool:
    return "DeletionPolicy" in metadata.get(RETAINED_KEY, ())
