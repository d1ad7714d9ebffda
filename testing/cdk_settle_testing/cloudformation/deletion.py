"""Deletes a stack's resources in reverse dependency order, for a stack deletion or an update's clean-up phase."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from cdk_settle_testing.cloudformation.phase import DependencyGraph, OperationPhase, graph_of, reverse_dependencies
from cdk_settle_testing.cloudformation.providers import ResourceProviders
from cdk_settle_testing.cloudformation.records import NESTED_STACK_TYPE, Resource, Result
from cdk_settle_testing.cloudformation.stack_state import RetainPredicate, StackState
from cdk_settle_testing.core.scheduler import Process
from cdk_settle_testing.errors import ResourceFailed

CLEANUP_TRIES = 3
CLEANUP_RETRY_SECONDS = 180.0


def is_retained(resource: Resource) -> bool:
    return resource.deletion_policy in ("Retain", "RetainExceptOnCreate")


class ResourceDeletion:
    def __init__(self, stack: StackState, result: Result, retains: RetainPredicate = is_retained) -> None:
        self.phase = OperationPhase(stack, result, "delete")
        self._stack = stack
        self._result = result
        self._retains = retains

    def clean_up(self, declared: Collection[str], graph: DependencyGraph) -> Process[None]:
        """Delete the resources that were replaced or are no longer declared.

        A failure does not fail the stack operation.
        """
        stack = self._stack
        stack.pending_cleanup += [stack.resources.pop(name) for name in list(stack.resources) if name not in declared]

        def visit(name: str) -> Process[bool]:
            yield from stack.clean_up_nested(name)
            yield from self._delete_pending(name)
            return True

        order = {obsolete.logical_id: frozenset[str]() for obsolete in stack.pending_cleanup} | dict(graph)
        yield from self.phase.visit_in_dependency_order(reverse_dependencies(order), visit)

    def delete_all(self, retain: Collection[str] = (), *, force: bool = False) -> Process[None]:
        """Delete every resource.

        If a deletion fails, its dependencies stay, unless `force` retains the failed resource.
        """
        stack = self._stack

        def visit(name: str) -> Process[bool]:
            yield from self._delete_pending(name)
            try:
                yield from self._delete(stack.resources[name], keep=name in retain)
            except ResourceFailed:
                if not force:
                    raise
                yield from self._delete(stack.resources[name], keep=True)
            stack.deleted_resources[name] = stack.resources.pop(name)
            return True

        yield from self.phase.visit_in_dependency_order(reverse_dependencies(graph_of(stack.resources)), visit)

    def _delete_pending(self, name: str) -> Process[None]:
        stack = self._stack
        for_this_id = {
            obsolete.physical_id: obsolete
            for obsolete in reversed(stack.pending_cleanup)
            if obsolete.logical_id == name
        }
        stack.pending_cleanup = [obsolete for obsolete in stack.pending_cleanup if obsolete.logical_id != name]
        if name in stack.resources:
            for_this_id.pop(stack.resources[name].physical_id, None)
        for obsolete in for_this_id.values():
            for attempt in range(CLEANUP_TRIES):
                if attempt:
                    yield CLEANUP_RETRY_SECONDS
                try:
                    yield from self._delete(replace(obsolete))
                    break
                except ResourceFailed as failure:
                    self._result.failures.append((name, str(failure)))
            else:
                self._result.abandoned.append(obsolete)

    def _delete(self, resource: Resource, *, keep: bool = False) -> Process[None]:
        stack = self._stack
        if keep or self._retains(resource):
            self._result.retained.append(resource)
            stack.record_resource_event(resource, "DELETE_SKIPPED")
            return
        stack.record_resource_event(resource, "DELETE_IN_PROGRESS")
        try:
            if resource.type == NESTED_STACK_TYPE:
                yield from stack.delete_nested(self._result, resource, self._retains)
            else:
                yield from ResourceProviders(stack, self._result).delete(resource)
        except ResourceFailed as failure:
            stack.record_resource_event(resource, "DELETE_FAILED", failure.status_reason)
            raise
        stack.record_resource_event(resource, "DELETE_COMPLETE")
