"""Keeps the ids that a construct and its parts had before it was renamed or moved.

CDK derives logical ids and several names from a construct's path, so a move would otherwise replace them all.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import jsii
from aws_cdk import AspectPriority, Aspects, CfnElement, CfnResource, IAspect, Stack
from constructs import IConstruct

from cdk_settle_handlers.model.resource import MOVED_STACKS_CONTEXT

from ..props.errors import InvalidProps


@jsii.implements(IAspect)
class StableIds:
    """The path that a construct's ids and names are derived from: its old one if it has moved, else its own."""

    def __init__(self, construct: IConstruct, moved_from: str | None) -> None:
        self._construct = construct
        self._old: str | None = None
        if moved_from is not None:
            self._old = _old_path(construct, moved_from)
            self._moved_from = moved_from
            # For parts that are added later, by a grant for instance.
            Aspects.of(construct).add(self, priority=AspectPriority.MUTATING)

    def path_of(self, part: IConstruct) -> str:
        """The path of any construct, as it was before this one or its stack moved."""
        path = self._path_in_todays_stack(part)
        moves = sorted(_moved_stacks(self._construct).items(), key=lambda move: -len(move[0]))
        return next((old + path.removeprefix(new) for new, old in moves if f"{path}/".startswith(f"{new}/")), path)

    def _path_in_todays_stack(self, part: IConstruct) -> str:
        path, own = part.node.path, self._construct.node.path
        return self._old + path.removeprefix(own) if self._old and f"{path}/".startswith(f"{own}/") else path

    def unique_id_of(self, part: IConstruct) -> str:
        """What `Names.unique_id` gave before the move."""
        return unique_id(self.path_of(part).split("/"))

    def keep_logical_ids(self, within: IConstruct | None = None) -> None:
        """Call when the parts are made. An export locks a logical id, and may do so before aspects run."""
        if self._old is not None:
            for part in (within or self._construct).node.find_all():
                self.visit(part)

    def visit(self, node: IConstruct) -> None:
        if node is self._construct:
            self._check_the_old_place_is_free()
        if not isinstance(node, CfnElement):
            return
        depth = len(node.stack.node.path.split("/"))
        current, old = (
            unique_id(path.split("/")[depth:]) for path in (node.node.path, self._path_in_todays_stack(node))
        )
        # An id that is not the derived one was set by hand, and did not move.
        if current != old and node.stack.resolve(node.logical_id) == current:
            node.override_logical_id(old)

    def _check_the_old_place_is_free(self) -> None:
        """A construct there is fine if it has moved too, or if it is only a new parent."""
        there: IConstruct | None = self._construct.node.root
        for id in str(self._old).split("/"):
            there = there and there.node.try_find_child(id)
        other = getattr(there, "_stable_ids", None)
        if there is not self._construct and isinstance(other, StableIds) and other._old is None:
            raise InvalidProps(
                f"{self._construct.node.path}: moved_from is {self._moved_from!r}, but {self._old} still exists, and "
                "would have the same logical ids. Give that one another id"
            )


def sort_dependencies(resource: CfnResource) -> None:
    """CDK orders DependsOn by path, which a move changes. Call at the end of synth, when all are known."""
    stack = resource.stack
    found = [one for one in resource.obtain_dependencies() if isinstance(one, CfnResource) and one.stack is stack]
    resource.add_override("DependsOn", sorted(stack.resolve([one.logical_id for one in found])))


def _moved_stacks(construct: IConstruct) -> Mapping[str, str]:
    """The old path of each stack that has moved, by its present one."""
    given = construct.node.try_get_context(MOVED_STACKS_CONTEXT) or {}
    moves = given
    if isinstance(given, str):  # From `cdk --context`.
        with suppress(ValueError):
            moves = json.loads(given)
    if not (isinstance(moves, Mapping) and all(isinstance(old, str) and old.strip("/") for old in moves.values())):
        raise InvalidProps(
            f"the context {MOVED_STACKS_CONTEXT} is {given!r}, but must map each stack's present path to its old "
            'one, such as {"Prod/Data": "Data"}'
        )
    return {new.strip("/"): old.strip("/") for new, old in moves.items()}


def _old_path(construct: IConstruct, moved_from: str) -> str:
    stack = Stack.of(construct).node.path
    if not isinstance(moved_from, str) or not all(moved_from.removeprefix("/").split("/")):
        raise InvalidProps(
            f"{construct.node.path}: moved_from is {moved_from!r}, but must be the construct's old id, such as "
            f"'Old', or its old path, such as 'Parent/Old' or '{stack}/Old'"
        )
    if "/" not in moved_from:
        return f"{construct.node.path.rpartition('/')[0]}/{moved_from}"
    within_stack = moved_from.removeprefix("/").removeprefix(f"{stack}/")
    return f"{stack}/{within_stack}"


def unique_id(path: Sequence[str]) -> str:
    """CDK's id for a path. CDK cannot change how it is derived without replacing every deployed resource."""
    ids = [one for one in path if one != "Default"]
    if len(ids) == 1 and len(plain := _alphanumeric(ids[0])) <= 255:
        return plain
    readable: list[str] = []
    for one in ids:
        if not (readable and readable[-1].endswith(one)):
            readable.append(one)
    digest = hashlib.md5("/".join(ids).encode(), usedforsecurity=False).hexdigest()[:8].upper()
    return _alphanumeric("".join(one for one in readable if one != "Resource"))[:240] + digest


def _alphanumeric(text: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", text)
