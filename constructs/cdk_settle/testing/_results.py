"""Describes what a deploy or a destroy did."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from constructs import IConstruct

ResourceChangeAction = Literal["create", "update", "replace", "may-replace", "delete", "retain"]


@dataclass(frozen=True, kw_only=True)
class Call:
    """One attempt by a function of cdk-settle to call AWS.

    Args:
        service: The service as boto3 names it, such as "emr".
        operation: The operation as the API names it, such as "RunJobFlow".
        params: The request, as it was given to boto3.
        error: The error code that the call was refused with, or None.
        is_write: Whether the operation can change anything.
    """

    service: str
    operation: str
    params: Mapping[str, Any] = field(repr=False)
    error: str | None
    is_write: bool


@dataclass(frozen=True, kw_only=True)
class Change:
    """What became of one resource.

    Args:
        path: The resource's construct path.
        type: The resource's type in CloudFormation.
        action: What happened. "may-replace" is an update for which only the resource's own provider knows whether it
            replaces. "retain" is a resource that left its stack and was not deleted.
    """

    path: str
    type: str
    action: ResourceChangeAction


@dataclass(frozen=True, kw_only=True)
class LostWork:
    """Something that was running, and that a deploy or a destroy ended.

    Args:
        kind: What it was.
        name: Its name and id.
        cause: What ended it.
    """

    kind: Literal["step", "job", "task", "service", "protected cluster"]
    name: str
    cause: str


@dataclass(frozen=True, kw_only=True)
class Placeholder:
    """Something that the stack needs and that was not emulated, so the deploy says nothing about it.

    Args:
        name: The construct path of a resource of the stack, or the name or id of something outside it.
        type: The resource's type in CloudFormation, the name of an intrinsic function, or "lookup".
        reason: Why it is a placeholder.
    """

    name: str
    type: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Result:
    """The outcome of a deploy or a destroy, after any rollback and clean-up.

    Args:
        stack_name: The stack that failed, or else the last that was deployed or destroyed.
        status: That stack's status, such as CREATE_COMPLETE or UPDATE_ROLLBACK_COMPLETE.
        reason: The first failure's reason, after its resource's path. It is empty if nothing failed. A failed clean-up
            gives a reason too, although CloudFormation counts that update as complete.
        duration: The emulated seconds that all the stacks took.
        outputs: That stack's outputs.
        calls: The calls of cdk-settle's functions, in order, apart from those that run the state machine.
        changes: How the resources of all the stacks differ from before. What a rollback undid is not among them.
        lost_work: The steps, jobs, tasks, services and protected clusters that were ended, and the jobs that Batch
            will end for this update. Steps and services that the stacks themselves declare are not among them.
        placeholders: What the stacks need that was not emulated.
    """

    stack_name: str
    status: str
    reason: str
    duration: float
    outputs: Mapping[str, str] = field(repr=False)
    calls: Sequence[Call] = field(repr=False)
    changes: Sequence[Change] = field(repr=False)
    lost_work: Sequence[LostWork] = field(default=(), repr=False)
    placeholders: Sequence[Placeholder] = field(repr=False)

    @property
    def ok(self) -> bool:
        """Whether every stack was created, updated or deleted as asked."""
        return self.status in ("CREATE_COMPLETE", "UPDATE_COMPLETE", "DELETE_COMPLETE")

    def assert_nothing_replaced(self, *, allow: Sequence[IConstruct | str] = ()) -> None:
        """Fail unless the deploy succeeded and only created resources or updated them in place.

        A resource that left its stack fails it too, since that is how a changed construct id replaces one.

        Args:
            allow: What may be replaced or removed: constructs and construct paths, each with all that is in it, and
                resource types such as "AWS::ECS::TaskDefinition". Default: nothing.
        """
        __tracebackhide__ = True
        if isinstance(allow, str):
            raise TypeError(f"allow takes a list: write allow=[{allow!r}]")
        if not self.ok:
            raise AssertionError(f"{self.stack_name} ended in {self.status}: {self.reason}")
        allowed = [one if isinstance(one, str) else one.node.path for one in allow]
        lost = [
            f"  {change.action} {change.path} ({change.type})"
            for change in self.changes
            if change.action not in ("create", "update")
            and not any(change.type == one or f"{change.path}/".startswith(f"{one}/") for one in allowed)
        ]
        if lost:
            raise AssertionError("\n".join(["The deploy did not keep every resource:", *lost]))

    def assert_no_work_lost(self) -> None:
        """Fail if a step, job, task, service or protected cluster was ended. A deploy that was refused passes."""
        __tracebackhide__ = True
        if lost := [f"  {one.kind} {one.name}: {one.cause}" for one in self.lost_work]:
            raise AssertionError("\n".join([f"{self.stack_name} ended running work:", *lost]))
