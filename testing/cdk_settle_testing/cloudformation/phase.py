"""One pass over a stack's resources, which handles them in parallel as far as their dependencies allow."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from cdk_settle_testing.cloudformation.records import StackOperationResult, StackResource
from cdk_settle_testing.cloudformation.stack_state import StackState
from cdk_settle_testing.core.scheduler import OneTimeSignal, SimulatedProcess
from cdk_settle_testing.errors import ResourceOperationFailed

DependencyGraph = Mapping[str, Collection[str]]


class StackOperationPhase:
    """One pass over a stack's resources, which either applies the template or attempts a rollback."""

    def __init__(self, stack: StackState, result: StackOperationResult, verb: str) -> None:
        self.failed = OneTimeSignal()
        self.cancelled = OneTimeSignal()
        """Once this signal fires, CloudFormation stops waiting for pending requests and sends no new requests."""
        self._stack = stack
        self._result = result
        self._verb = verb
        self._failures: dict[str, str] = {}

    @property
    def failure_reason(self) -> str:
        """Return the stack's status reason, which is empty if nothing failed."""
        if self._stack.name in self._failures or not self._failures:
            return self._failures.get(self._stack.name, "")
        return f"The following resource(s) failed to {self._verb}: [{', '.join(sorted(self._failures))}]. "

    def fail(self, name: str, reason: str) -> None:
        """Record a stack failure. `name` is the failed resource's logical id, or else the stack's name."""
        self._failures.setdefault(name, reason)
        self._result.failures.append((name, reason))
        self.failed.fire()

    def visit_in_dependency_order(
        self, graph: DependencyGraph, visit: Callable[[str], SimulatedProcess[bool]]
    ) -> SimulatedProcess[None]:
        """Visit each resource in the graph as soon as all of its dependencies have succeeded."""
        succeeded: set[str] = set()
        ended: dict[str, OneTimeSignal] = {}

        def node(name: str) -> SimulatedProcess[None]:
            for need in sorted(graph[name]):
                if not ended[need].fired:
                    yield ended[need]
                if need not in succeeded:
                    return
            try:
                if (yield from visit(name)):
                    succeeded.add(name)
            except ResourceOperationFailed as failure:
                self.fail(name, str(failure))

        ended.update((name, self._stack.emulator.scheduler.start_process(node(name))) for name in graph)
        yield from ended.values()


def dependency_graph_of(resources: Mapping[str, StackResource]) -> DependencyGraph:
    return {name: resource.depends_on for name, resource in resources.items()}


def reverse_dependencies(graph: DependencyGraph) -> DependencyGraph:
    dependents: dict[str, list[str]] = {name: [] for name in graph}
    for name, needs in graph.items():
        for need in needs:
            if need in dependents:
                dependents[need].append(name)
    return dependents
