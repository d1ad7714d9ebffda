"""One stack operation: the walk over the resources, its rollback and its clean-up."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from cdk_settle_testing.cloudformation.providers import Providers
from cdk_settle_testing.cloudformation.records import Resource, Result
from cdk_settle_testing.cloudformation.template import Template, stringify
from cdk_settle_testing.core.scheduler import Process, Signal
from cdk_settle_testing.errors import ResourceFailed

if TYPE_CHECKING:
    from cdk_settle_testing.cloudformation.stack import Stack

Graph = Mapping[str, Collection[str]]

CLEANUP_TRIES = 3
CLEANUP_PAUSE = 180.0
INJECTED = "The test made this resource fail"


@dataclass(frozen=True)
class Options:
    rollback: bool = True
    fail: str | None = None
    fail_after: float | None = None
    fail_last: bool = False
    cancel_after: float | None = None


class Operation:
    def __init__(self, stack: Stack, result: Result) -> None:
        self._stack = stack
        self._world = stack.world
        self._result = result
        self._providers = Providers(stack, result)
        self._options = Options()
        self._rolling_back = False
        self._failed = Signal()
        self._cancel = Signal()
        self._before = dict(stack.resources)

    def deploy(self, template: Template, options: Options) -> Process[None]:
        stack, previous = self._stack, self._stack.template
        self._options = options
        yield from self._go_forward(template)
        if not self._failed.fired:
            stack.template = template
            if previous:
                self._enter("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS")
                yield from self._clean_up(template, _graph_of(self._before))
            self._enter("UPDATE_COMPLETE" if previous else "CREATE_COMPLETE")
        elif not options.rollback:
            stack.template = previous or template
            self._enter("UPDATE_FAILED" if previous else "CREATE_FAILED")
        elif previous:
            yield from self._roll_back_update(previous, template)
        else:
            self._start_rollback("ROLLBACK_IN_PROGRESS")
            yield from self._delete_all(())
            self._enter("ROLLBACK_FAILED" if stack.resources else "ROLLBACK_COMPLETE")

    def destroy(self, retain: Collection[str]) -> Process[None]:
        try:
            self._stack.check_exports_unused({})
        except ResourceFailed as failure:
            self._fail(self._stack.name, str(failure))
            self._result.status = "DELETE_FAILED"
            return
        self._enter("DELETE_IN_PROGRESS")
        yield from self._delete_all(retain)
        self._enter("DELETE_FAILED" if self._stack.resources else "DELETE_COMPLETE")

    def _go_forward(self, template: Template) -> Process[None]:
        options, scheduler = self._options, self._world.scheduler
        timers = []
        if options.fail_after is not None:
            timers.append(scheduler.after(options.fail_after, lambda: self._fail(options.fail or "Sibling", INJECTED)))
        if options.cancel_after is not None:
            timers.append(scheduler.after(options.cancel_after, lambda: self._fail(self._stack.name, "User Initiated")))
        if options.rollback:
            self._failed.then(self._cancel.fire)
        yield from self._walk(template.graph, lambda name: self._converge(template, name))
        if options.fail_after is not None:
            yield self._failed
        for timer in timers:
            timer.cancel()
        if options.fail_last and not self._failed.fired:
            self._fail("Sibling", INJECTED)
        self._publish(template)

    def _roll_back_update(self, previous: Template, attempted: Template) -> Process[None]:
        self._start_rollback("UPDATE_ROLLBACK_IN_PROGRESS")
        yield from self._walk(previous.graph, lambda name: self._converge(previous, name))
        self._publish(previous)
        if self._failed.fired:
            self._enter("UPDATE_ROLLBACK_FAILED")
            return
        self._enter("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS")
        yield from self._clean_up(previous, attempted.graph)
        self._enter("UPDATE_ROLLBACK_COMPLETE")

    def _start_rollback(self, status: str) -> None:
        self._enter(status)
        self._options, self._rolling_back = Options(), True
        self._failed, self._cancel = Signal(), Signal()

    def _publish(self, template: Template) -> None:
        if not self._failed.fired:
            try:
                self._stack.publish(template)
            except ResourceFailed as failure:
                self._fail(self._stack.name, str(failure))

    def _walk(self, graph: Graph, visit: Callable[[str], Process[bool]]) -> Process[None]:
        """Visit each node as soon as all that it needs went well."""
        well: set[str] = set()
        ended: dict[str, Signal] = {}

        def node(name: str) -> Process[None]:
            for need in sorted(graph[name]):
                if not ended[need].fired:
                    yield ended[need]
                if need not in well:
                    return
            try:
                if (yield from visit(name)):
                    well.add(name)
            except ResourceFailed as failure:
                self._fail(name, str(failure))

        ended.update((name, self._world.scheduler.spawn(node(name))) for name in graph)
        yield from ended.values()

    def _converge(self, template: Template, name: str) -> Process[bool]:
        """Bring one resource to what the template says."""
        if name == self._options.fail and self._options.fail_after is not None:
            yield self._failed
        if self._cancel.fired:
            return False
        if name == self._options.fail:
            raise ResourceFailed(INJECTED)
        stack, wanted = self._stack, self._declared(template, name)
        old = stack.resources.get(name)
        if old and old.status == "CREATE_FAILED":
            stack.leftovers.append(stack.resources.pop(name))
            old = None
        if old and self._rolling_back:
            old = self._undo_replacement(old)
        if old:
            wanted.physical_id, wanted.attributes = old.physical_id, old.attributes
            if old.properties == wanted.properties and old.status != "UPDATE_FAILED":
                stack.resources[name] = replace(wanted, status=old.status, updated_at=old.updated_at)
                return True
            self._check_updatable(old, wanted)
        yield from self._apply(wanted, old, template.resources[name].get("UpdateReplacePolicy", "Delete"))
        return True

    def _declared(self, template: Template, name: str) -> Resource:
        definition = template.resources[name]
        properties = template.resolve(definition.get("Properties", {}))
        return Resource(
            name,
            definition["Type"],
            stringify(properties) if self._world.is_custom(definition["Type"]) else properties,
            metadata=template.resolve(definition.get("Metadata", {})),
            depends_on=template.graph[name],
            deletion_policy=definition.get("DeletionPolicy", "Delete"),
            updated_at=self._world.now(),
        )

    def _check_updatable(self, old: Resource, wanted: Resource) -> None:
        if old.properties.get("ServiceToken") != wanted.properties.get("ServiceToken"):
            raise ResourceFailed("Modifying service token is not allowed.")

    def _apply(self, resource: Resource, old: Resource | None, replace_policy: str) -> Process[None]:
        stack, verb = self._stack, "UPDATE" if old else "CREATE"
        resource.status = f"{verb}_IN_PROGRESS"
        stack.resources[resource.logical_id] = resource
        try:
            yield from self._providers.apply(resource, old, self._cancel)
        except ResourceFailed:
            resource.status = f"{verb}_FAILED"
            if old and resource.physical_id != old.physical_id:
                stack.leftovers.append(replace(resource, deletion_policy="Delete"))
                resource.physical_id = old.physical_id
            raise
        resource.status = f"{verb}_COMPLETE"
        if old and resource.physical_id != old.physical_id:
            stack.leftovers.append(replace(old, deletion_policy=replace_policy))

    def _undo_replacement(self, current: Resource) -> Resource:
        """The record that a rollback starts from: the original, if the update replaced it."""
        stack, original = self._stack, self._before.get(current.logical_id)
        if original is None or original.physical_id == current.physical_id:
            return current
        stack.leftovers.append(replace(current, deletion_policy="Delete"))
        match self._world.update_after_replacement if self._world.is_custom(current.type) else None:
            case "new":
                return current
            case "old":
                return replace(original, properties=current.properties)
        return original

    def _clean_up(self, template: Template, graph: Graph) -> Process[None]:
        """Delete what was replaced or is no longer declared. Nothing here can fail the operation."""
        stack = self._stack
        stack.leftovers += [stack.resources.pop(name) for name in list(stack.resources) if name not in template.graph]

        def visit(name: str) -> Process[bool]:
            yield from self._delete_leftovers(name)
            return True

        order = {leftover.logical_id: frozenset[str]() for leftover in stack.leftovers} | dict(graph)
        yield from self._walk(_reverse(order), visit)

    def _delete_leftovers(self, name: str) -> Process[None]:
        stack = self._stack
        mine = {leftover.physical_id: leftover for leftover in reversed(stack.leftovers) if leftover.logical_id == name}
        stack.leftovers = [leftover for leftover in stack.leftovers if leftover.logical_id != name]
        if name in stack.resources:
            mine.pop(stack.resources[name].physical_id, None)
        for leftover in mine.values():
            for attempt in range(CLEANUP_TRIES):
                if attempt:
                    yield CLEANUP_PAUSE
                try:
                    yield from self._delete(leftover)
                    break
                except ResourceFailed as failure:
                    self._result.failures.append((name, str(failure)))
            else:
                self._result.abandoned.append(leftover)

    def _delete_all(self, retain: Collection[str]) -> Process[None]:
        resources = self._stack.resources

        def visit(name: str) -> Process[bool]:
            yield from self._delete_leftovers(name)
            resource = resources[name]
            resource.status = "DELETE_IN_PROGRESS"
            try:
                yield from self._delete(replace(resource, deletion_policy="Retain") if name in retain else resource)
            except ResourceFailed:
                resource.status = "DELETE_FAILED"
                raise
            del resources[name]
            return True

        yield from self._walk(_reverse(_graph_of(resources)), visit)

    def _delete(self, resource: Resource) -> Process[None]:
        undoing_create = self._rolling_back and resource.logical_id not in self._before
        policy = resource.deletion_policy
        if policy == "Retain" or (policy == "RetainExceptOnCreate" and not undoing_create):
            self._result.retained.append(resource)
        else:
            yield from self._providers.delete(resource)

    def _fail(self, name: str, reason: str) -> None:
        self._result.failures.append((name, reason))
        self._failed.fire()

    def _enter(self, status: str) -> None:
        self._stack.status = self._result.status = status


def _graph_of(resources: Mapping[str, Resource]) -> Graph:
    return {name: resource.depends_on for name, resource in resources.items()}


def _reverse(graph: Graph) -> Graph:
    dependents: dict[str, list[str]] = {name: [] for name in graph}
    for name, needs in graph.items():
        for need in needs:
            if need in dependents:
                dependents[need].append(name)
    return dependents
