"""Helpers to find a stack's root and a resource's condition."""

from __future__ import annotations

from aws_cdk import ICfnResourceOptions, Stack


def root_stack_of(stack: Stack) -> Stack:
    parent = stack.nested_stack_parent
    return root_stack_of(parent) if parent else stack


def cfn_condition_logical_id(stack: Stack, options: ICfnResourceOptions) -> str | None:
    """The logical id of a resource's CloudFormation condition, or None if the resource has no condition."""
    condition = options.condition
    return str(stack.resolve(condition.logical_id)) if condition else None
