"""One create or update of one stack, with its rollback and its clean-up phase."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from cdk_settle_testing.cloudformation.phase import Phase, graph_of
from cdk_settle_testing.cloudformation.providers import Providers
from cdk_settle_testing.cloudformation.records import NESTED_STACK_TYPE, Options, Resource, Result
from cdk_settle_testing.cloudformation.removal import Removal, is_retained
from cdk_settle_testing.cloudformation.resource_types.catalog import is_custom
from cdk_settle_testing.cloudformation.stack_state import StackState
from cdk_settle_testing.cloudformation.template import Template
from cdk_settle_testing.core.scheduler import Process
from cdk_settle_testing.errors import ResourceFailed

INJECTED = "The test made this resource fail"


class Operation:
    def __init__(self, stack: StackState, result: Result, template: Template, options: Options) -> None:
        self.stack = stack
        self.result = result
        self._world = stack.world
        self._assumed = stack.world.cloud.assumptions
        self._template = template
        self._options = options
        self._previous = stack.template
        self._before = dict(stack.resources)
        self._verb = "UPDATE" if self._previous else "CREATE"
        self._providers = Providers(stack, result)
        self._phase = Phase(stack, result, self._verb.lower())
        self._going_forward = True
        self._rolling_back = False
        self._skip: Collection[str] = ()
        self._given_up = False
        self._enter(f"{self._verb}_IN_PROGRESS")

    def run(self) -> Process[None]:
        """Run the whole operation on a root stack, including any rollback and clean-up."""
        if (yield from self.go_forward()):
            yield from self.clean_up()
        elif self._given_up:
            self.result.status = "CREATE_FAILED"
        elif self._options.rollback:
            yield from self.roll_back()
        else:
            self.stop()

    def cancel(self, reason: str, *, for_good: bool = False) -> None:
        """Cancel the operation, unless its clean-up has begun.

        `without_rollback` is for a cancellation by DeleteStack.
        """
        if self._going_forward:
            self._given_up = for_good
            self._phase.fail(self.stack.name, reason)
            self._phase.cancelled.fire()

    def go_forward(self) -> Process[bool]:
        options, phase, scheduler = self._options, self._phase, self._world.scheduler
        timers = []
        if options.fail_after is not None:
            timers.append(scheduler.after(options.fail_after, lambda: phase.fail(options.fail or "Sibling", INJECTED)))
        if options.cancel_after is not None:
            timers.append(scheduler.after(options.cancel_after, lambda: self.cancel("User Initiated")))
        if options.rollback:
            phase.failed.then(phase.cancelled.fire)
        yield from phase.walk(self._template.graph, lambda name: self._converge(self._template, name))
        if options.fail_after is not None:
            yield phase.failed
        for timer in timers:
            timer.cancel()
        if options.fail_last and not phase.failed.fired:
            phase.fail("Sibling", INJECTED)
        self._going_forward = False
        if not self._publish(self._template):
            return False
        if self._previous:
            self._enter("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS")
        else:
            self.stack.template = self._template
            self._enter("CREATE_COMPLETE")
        return True

    def stop(self) -> None:
        """Leave the stack in CREATE_FAILED or UPDATE_FAILED, from which it can be updated or rolled back later."""
        self.stack.template = self._previous or self._template
        self._enter(f"{self._verb}_FAILED")

    def roll_back(self, skip: Collection[str] = ()) -> Process[None]:
        """Roll back, or continue after UPDATE_ROLLBACK_FAILED. The resources in `skip` are treated as rolled back."""
        if self._previous:
            if (yield from self.revert(skip)):
                yield from self.clean_up()
            return
        self._enter("ROLLBACK_IN_PROGRESS")
        self.stack.template = None
        removal = Removal(self.stack, self.result, self._is_kept_by_rollback)
        self._phase = removal.phase
        yield from removal.delete_all()
        self._enter("ROLLBACK_FAILED" if self.stack.resources else "ROLLBACK_COMPLETE")

    def revert(self, skip: Collection[str]) -> Process[bool]:
        """Restore the resources that the update changed to the previous template."""
        previous = self.stack.latest_template = self._previous or self._template
        self._enter("UPDATE_ROLLBACK_IN_PROGRESS")
        self._rolling_back, self._skip, self._phase = True, skip, Phase(self.stack, self.result, "update")
        yield from self._phase.walk(previous.graph, lambda name: self._converge(previous, name))
        restored = self._publish(previous)
        self._enter("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS" if restored else "UPDATE_ROLLBACK_FAILED")
        return restored

    def clean_up(self) -> Process[None]:
        """Delete the resources that the update, or its rollback, has replaced or removed."""
        stack = self.stack
        if self._previous and self._rolling_back:
            removal = Removal(stack, self.result, self._is_kept_by_rollback)
            yield from removal.clean_up(self._previous.graph, self._template.graph)
            self._enter("UPDATE_ROLLBACK_COMPLETE")
        elif self._previous:
            stack.template = self._template
            yield from Removal(stack, self.result).clean_up(self._template.graph, graph_of(self._before))
            self._enter("UPDATE_COMPLETE")

    def _is_kept_by_rollback(self, resource: Resource) -> bool:
        if resource.logical_id in self._before:
            return is_retained(resource)
        return resource.deletion_policy == "Retain" and not self._options.retain_except_on_create

    def _publish(self, template: Template) -> bool:
        if not self._phase.failed.fired:
            try:
                self.stack.publish(template)
            except ResourceFailed as failure:
                self._phase.fail(self.stack.name, str(failure))
        return not self._phase.failed.fired

    def _converge(self, template: Template, name: str) -> Process[bool]:
        """Create or update one resource so that it matches the template."""
        doomed = name == self._options.fail and not self._rolling_back
        if doomed and self._options.fail_after is not None:
            yield self._phase.failed
        if self._phase.cancelled.fired:
            return False
        if doomed:
            raise ResourceFailed(INJECTED)
        stack = self.stack
        old = stack.resources.get(name)
        if old and old.status == "CREATE_FAILED":
            stack.leftovers.append(stack.resources.pop(name))
            old = None
        if old and self._rolling_back:
            old = self._undo_replacement(old)
        wanted = self._declared(template, name, old)
        if old and (name in self._skip or f"{stack.name}.{name}" in self._skip):
            stack.report(stack.hold(wanted), "UPDATE_COMPLETE", "Resource skipped during UpdateRollback")
        elif old and old.properties == wanted.properties and old.status != "UPDATE_FAILED":
            stack.hold(replace(wanted, status=old.status, updated_at=old.updated_at))
            if old.metadata != wanted.metadata:
                stack.report(stack.resources[name], "UPDATE_COMPLETE")
        else:
            yield from self._apply(wanted, old, template.resources[name].get("UpdateReplacePolicy", "Delete"))
        return True

    def _declared(self, template: Template, name: str, old: Resource | None) -> Resource:
        try:
            wanted = template.declared(name)
            if old and old.properties.get("ServiceToken") != wanted.properties.get("ServiceToken"):
                raise ResourceFailed("Modifying service token is not allowed.")
        except ResourceFailed as failure:
            # No provider was called, so there is nothing to roll back. Only a stack event records the failure.
            refused = replace(old) if old else Resource(name, template.resources[name]["Type"], {})
            self.stack.report(refused, "UPDATE_FAILED" if old else "CREATE_FAILED", str(failure))
            raise
        if old:
            wanted.physical_id, wanted.attributes = old.physical_id, old.attributes
        return wanted

    def _apply(self, resource: Resource, old: Resource | None, replace_policy: str) -> Process[None]:
        stack, verb = self.stack, "UPDATE" if old else "CREATE"
        stack.report(stack.hold(resource), f"{verb}_IN_PROGRESS")
        try:
            if resource.type != NESTED_STACK_TYPE:
                yield from self._providers.apply(resource, old, self._phase.cancelled)
            elif self._rolling_back:
                yield from stack.roll_back_nested(resource, self._skip)
            else:
                yield from stack.deploy_nested(self.result, resource, self._options, self._phase.cancelled)
        except ResourceFailed as failure:
            stack.report(resource, f"{verb}_FAILED", failure.status_reason)
            if old and resource.physical_id != old.physical_id:
                stack.leftovers.append(replace(resource, deletion_policy="Delete"))
                resource.physical_id = old.physical_id
            is_forgotten = not (self._assumed.failed_properties_become_old or self._options.rollback)
            if old and (self._providers.replaces(resource, old) or (is_forgotten and not self._rolling_back)):
                # The failed update did not change the original resource, so the rollback must not replace it.
                resource.properties, resource.attributes = old.properties, old.attributes
            raise
        stack.report(resource, f"{verb}_COMPLETE")
        if old and resource.physical_id != old.physical_id:
            stack.leftovers.append(replace(old, deletion_policy=replace_policy))

    def _undo_replacement(self, current: Resource) -> Resource:
        """Return the resource that the rollback starts from, which is the original if the update replaced it."""
        stack, original = self.stack, self._before.get(current.logical_id)
        if original is None or original.physical_id == current.physical_id:
            return current
        stack.leftovers.append(replace(current, deletion_policy="Delete"))
        if self._assumed.replacement_rolls_back_without_update or not is_custom(self._world, current.type):
            return original
        return current if self._world.rollback_updates == "new" else replace(original, properties=current.properties)

    def _enter(self, status: str) -> None:
        self.result.status = status
        if status.endswith("ROLLBACK_IN_PROGRESS") and not self._assumed.rollback_keeps_last_updated_time:
            self.stack.updated_at = self._world.now()
        self.stack.enter(status, "" if "COMPLETE" in status else self._phase.reason)
