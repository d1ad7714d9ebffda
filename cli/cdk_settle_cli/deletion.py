"""Deletes a resource that belongs to no stack, for `cdk-settle delete`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.deployed.step_runner import (
    ProgressCallback,
    ResourceOperation,
    ignore_progress,
    run_resource_operations,
)
from cdk_settle_handlers.model import markers
from cdk_settle_handlers.runtime import teardown
from cdk_settle_handlers.runtime.errors import TerminalError
from cdk_settle_handlers.runtime.finding import read_live_field_values
from cdk_settle_handlers.runtime.journal_keys import JournalEventKey
from cdk_settle_handlers.runtime.live import LiveResource
from cdk_settle_handlers.runtime.manager import AnyResourceManager
from cdk_settle_handlers.runtime.obstacles import DeleteSideEffect
from cdk_settle_handlers.runtime.outcomes import PollAgain, RequestPending, RequestSucceeded
from cdk_settle_handlers.runtime.ownership import ResourceOwner
from cdk_settle_handlers.runtime.removal_rules import delete_blockers_of

from .owning_stacks import OwningStackFinder
from .resource_lookup import ResourceFoundByArn, check_ownership_tags_unchanged

_DELETE_STARTED_EVENT = JournalEventKey("teardown")


@dataclass(frozen=True)
class OrphanDeletionPlan:
    resource_to_delete: ResourceFoundByArn
    resource_manager: AnyResourceManager
    force: bool
    side_effects: list[DeleteSideEffect]


def plan_orphan_deletion(account: Account, target: ResourceFoundByArn, *, force: bool) -> OrphanDeletionPlan:
    """Check that the resource may be deleted, and find what else the delete would do. This only reads."""
    live, type_name = target.live_state, target.inventory_entry.type
    if not live.has_marker_tags:
        raise CommandError(f"{live.arn} has no cdk-settle markers, and only our own orphans are deleted.")
    _check_no_stack_owns_resource(account, live, force=force, search_all_stacks=True)
    owner = ResourceOwner.of(live.tags)
    if owner is None or markers.is_tagged_as_adopted(live.tags):
        why = "was only adopted, so cdk-settle never owned it" if owner else "has lost a marker that says whose it is"
        raise CommandError(f"{live.name} {why}. Run `cdk-settle release {live.arn}`, then delete it in its service.")
    reader = account.create_resource_manager(type_name)
    forced = {
        name: force for obstacle in delete_blockers_of(reader, live) for name in obstacle.fields_set_by_force_flag
    }
    declaration = reader.model(**read_live_field_values(reader, live), **forced).settings_for_deleting_orphan()
    manager = account.create_resource_manager(type_name, owner, declaration, physical_id=live.id)
    effects = _side_effects_of_deletion(manager, live)
    if not force and (needed := [str(effect) for effect, needs_force in effects.items() if needs_force]):
        raise CommandError(
            f"to delete {live.name}, the command must {' and '.join(needed)}. Add --force to allow that."
        )
    return OrphanDeletionPlan(target, manager, force, list(effects))


def delete_orphan(account: Account, deletion: OrphanDeletionPlan, progress: ProgressCallback = ignore_progress) -> None:
    job = ResourceOperation(
        deletion.resource_to_delete.live_state.name,
        deletion.resource_manager,
        partial(_advance_orphan_deletion, account, deletion),
        deleting=True,
    )
    run_resource_operations(account, [job], progress)


def _advance_orphan_deletion(
    account: Account, deletion: OrphanDeletionPlan, manager: AnyResourceManager
) -> RequestPending | RequestSucceeded:
    # Check on every step, since a stack may adopt the resource during the prompt or while work drains.
    live = manager.describe_one(deletion.resource_to_delete.live_state.id)
    if live and not live.is_deleting_or_deleted:
        check_ownership_tags_unchanged(deletion.resource_to_delete, live)
        _check_no_stack_owns_resource(account, live, force=deletion.force)
        _check_deletion_has_no_unapproved_effects(deletion, manager, live)
    outcome = teardown.handle_delete_request(manager)
    if isinstance(outcome, RequestSucceeded) and live and not live.is_deleting_or_deleted:
        return PollAgain("making sure that it is gone")
    return RequestSucceeded(note="deleted") if isinstance(outcome, RequestSucceeded) else outcome


def _side_effects_of_deletion(manager: AnyResourceManager, live: LiveResource) -> dict[DeleteSideEffect, bool]:
    """Map each side effect of the delete to whether it needs --force."""
    return {
        effect: obstacle.needs_force for obstacle in delete_blockers_of(manager, live) for effect in obstacle.effects()
    }


def _check_no_stack_owns_resource(
    account: Account, live: LiveResource, *, force: bool, search_all_stacks: bool = False
) -> None:
    owning_stack = OwningStackFinder(account).find(live, search_all_stacks=search_all_stacks)
    if owning_stack is None or (owning_stack.failed_to_delete and force):
        return
    fix = (
        "That stack failed to delete it: add --force to do so from here."
        if owning_stack.failed_to_delete
        else "Remove the construct and deploy, or destroy the stack."
    )
    raise CommandError(f"{live.name} is no orphan: {owning_stack} holds it. {fix}")


def _check_deletion_has_no_unapproved_effects(
    deletion: OrphanDeletionPlan, manager: AnyResourceManager, live: LiveResource
) -> None:
    """Stop the delete if it has side effects that the user was not shown.

    Once the delete has begun, tasks start and stop, so only side effects that need --force stop it.
    """
    has_begun = manager.run.times_recorded_in_checkpoint(_DELETE_STARTED_EVENT)
    unshown = {
        one: force
        for one, force in _side_effects_of_deletion(manager, live).items()
        if one not in deletion.side_effects
    }
    if more := [str(effect) for effect, needs_force in unshown.items() if needs_force or not has_begun]:
        raise TerminalError(f"the command would now also {' and '.join(more)}, which it did not show. Run it again.")
    manager.run.record_in_checkpoint(_DELETE_STARTED_EVENT)
