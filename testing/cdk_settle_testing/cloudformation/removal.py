"""Deletes a stack's resources in reverse dependency order, for a stack deletion or an update's clean-up phase."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from cdk_settle_testing.cloudformation.phase import Graph, Phase, graph_of, reverse
from cdk_settle_testing.cloudformation.providers import Providers
from cdk_settle_testing.cloudformation.records import NESTED_STACK_TYPE, Resource, Result
from cdk_settle_testing.cloudformation.stack_state import RetainPredicate, StackState
from cdk_settle_testing.core.scheduler import Process
from cdk_settle_testing.errors import ResourceFailed

CLEANUP_TRIES = 3
CLEANUP_PAUSE = 180.0


def is_retained(resource: Resource) -> bool:
    return resource.deletion_policy in ("Retain", "RetainExceptOnCreate")


class Removal:
    def __init__(self, stack: StackState, result: Result, keeps: RetainPredicate = is_retained) -> None:
        self.phase = Phase(stack, result, "delete")
        self._stack = stack
        self._result = result
        self._keeps = keeps

    def clean_up(self, declared: Collection[str], graph: Graph) -> Process[None]:
        """Delete the resources that were replaced or are no longer declared.

        A failure does not fail the stack operation.
        """
        stack = self._stack
        stack.leftovers += [stack.resources.pop(name) for name in list(stack.resources) if name not in declared]

        def visit(name: str) -> Process[bool]:
            yield from stack.clean_up_nested(name)
            yield from self._delete_leftovers(name)
            return True

        order = {leftover.logical_id: frozenset[str]() for leftover in stack.leftovers} | dict(graph)
        yield from self.phase.walk(reverse(order), visit)

    def delete_all(self, retain: Collection[str] = (), *, force: bool = False) -> Process[None]:
        """Delete every resource.

        If a deletion fails, its dependencies stay, unless `force` retains the failed resource.
        """
        stack = self._stack

        def visit(name: str) -> Process[bool]:
            yield from self._delete_leftovers(name)
            try:
                yield from self._delete(stack.resources[name], keep=name in retain)
            except ResourceFailed:
                if not force:
                    raise
                yield from self._delete(stack.resources[name], keep=True)
            stack.deleted_resources[name] = stack.resources.pop(name)
            return True

        yield from self.phase.walk(reverse(graph_of(stack.resources)), visit)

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
                    yield from self._delete(replace(leftover))
                    break
                except ResourceFailed as failure:
                    self._result.failures.append((name, str(failure)))
            else:
                self._result.abandoned.append(leftover)

    def _delete(self, resource: Resource, *, keep: bool = False) -> Process[None]:
        stack = self._stack
        if keep or self._keeps(resource):
            self._result.retained.append(resource)
            stack.report(resource, "DELETE_SKIPPED")
            return
        stack.report(resource, "DELETE_IN_PROGRESS")
        try:
            if resource.type == NESTED_STACK_TYPE:
                yield from stack.delete_nested(self._result, resource, self._keeps)
            else:
                yield from Providers(stack, self._result).delete(resource)
        except ResourceFailed as failure:
            stack.report(resource, "DELETE_FAILED", failure.status_reason)
            raise
        stack.report(resource, "DELETE_COMPLETE")
