"""Estimates a template's size from below. CDK writes it only after the last chance to refuse."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from aws_cdk import CfnResource, Stack

from cdk_settle_handlers.model.resource import FORMAT_KEY, METADATA_KEY
from cdk_settle_handlers.model.types import Values

MAX_TEMPLATE_BYTES = 1_000_000
MAX_RESOURCES = 500
_RESOURCE_LIMIT = "@aws-cdk/core:stackResourceLimit"
_COMPACT = "@aws-cdk/core:suppressTemplateIndentation"
_OUR_DOING = MAX_TEMPLATE_BYTES // 10
"""Below this share, CDK's own warning has to do: reading every other resource would slow each synth down."""


def byte_count_problems(stack: Stack, declarations: Sequence[Values]) -> Iterator[str]:
    compact = bool(stack.node.try_get_context(_COMPACT))
    ours = _bytes([{"Properties": one, "Metadata": {METADATA_KEY: one}} for one in declarations], compact)
    if ours < _OUR_DOING:
        return
    total = ours + _bytes([{"Properties": one} for one in _properties_of_others(stack)], compact)
    if total > MAX_TEMPLATE_BYTES:
        yield (
            f"the template would take at least {total:,} bytes, {ours:,} of them for cdk-settle's resources, but "
            f"CloudFormation allows {MAX_TEMPLATE_BYTES:,}. Move some into another stack or a NestedStack"
            + ("" if compact else f", or set the context {_COMPACT} to true")
        )


def _properties_of_others(stack: Stack) -> Iterator[Any]:
    for node in stack.node.find_all():
        if isinstance(node, CfnResource) and node.stack is stack and FORMAT_KEY not in (found := node._cfn_properties):
            yield stack.resolve(found)


def _bytes(resources: Sequence[Any], compact: bool) -> int:
    indent, separators = (None, (",", ":")) if compact else (1, None)
    return len(json.dumps({"Resources": resources}, indent=indent, separators=separators, ensure_ascii=False).encode())


def resource_count_problems(stack: Stack) -> Iterator[str]:
    """CDK's own error for too many resources suggests no fix. An app that sets another limit gets CDK's error."""
    if len(nodes := stack.node.find_all()) <= MAX_RESOURCES or stack.node.try_get_context(_RESOURCE_LIMIT) is not None:
        return
    if (count := sum(isinstance(node, CfnResource) and node.stack is stack for node in nodes)) > MAX_RESOURCES:
        yield (
            f"the stack would have {count} resources, but CloudFormation allows {MAX_RESOURCES}. Move some constructs "
            "into another stack or a NestedStack, or let them share their roles and security groups"
        )
