"""Maps the logical ids of a stack and its nested stacks to construct paths."""

from __future__ import annotations

from collections.abc import Sequence

from cdk_settle_handlers.deployed.assembly import StackArtifact

_NESTED_STACK_PATH_SUFFIX = ".NestedStack/"


class ConstructPaths:
    def __init__(self, stack: StackArtifact) -> None:
        entries = list(stack.metadata("aws:cdk:logicalId"))
        nested = [_path_of_nested_stack(path) for path, _ in entries if _NESTED_STACK_PATH_SUFFIX in path]
        self._by_stack_and_logical_id = {
            (max((one for one in nested if path.startswith(one)), key=len, default=""), logical_id): path
            for path, logical_id in entries
        }

    def path_of_resource_in_nested_stacks(self, address: Sequence[str]) -> str | None:
        """`address` has the logical ids of the enclosing nested stacks, and then the resource's own."""
        stack_path, (*parents, logical_id) = "", address
        for parent in parents:
            stack_path = _path_of_nested_stack(self._by_stack_and_logical_id.get((stack_path, parent), ""))
        return self._by_stack_and_logical_id.get((stack_path, logical_id))

    def path_of_logical_id(self, logical_id: str) -> str | None:
        """Return None if resources of several nested stacks have this logical id."""
        paths = [path for (_, id), path in self._by_stack_and_logical_id.items() if id == logical_id]
        return paths[0] if len(paths) == 1 else None


def _path_of_nested_stack(resource_path: str) -> str:
    """The resource of the nested stack A/B has the path A/B.NestedStack/B.NestedStackResource."""
    return f"{resource_path.rpartition(_NESTED_STACK_PATH_SUFFIX)[0]}/"
