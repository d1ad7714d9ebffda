"""Finds the resources that a value refers to."""

from __future__ import annotations

from typing import Any

from aws_cdk import (
    CfnResource,
    DefaultTokenResolver,
    IPostProcessor,
    IResolvable,
    IResolveContext,
    Reference,
    Stack,
    StringConcat,
    Tokenization,
)


def referenced_resources(stack: Stack, value: object) -> list[CfnResource]:
    """The targets of the Ref and Fn::GetAtt tokens in a value. Each token costs several jsii calls."""
    recorder = _ReferenceRecordingTokenResolver()
    Tokenization.resolve(value, scope=stack, resolver=recorder, preparing=True)
    return recorder.targets


class _ReferenceRecordingTokenResolver(DefaultTokenResolver):
    def __init__(self) -> None:
        super().__init__(StringConcat())
        self.targets: list[CfnResource] = []

    def resolve_token(self, t: IResolvable, context: IResolveContext, post_processor: IPostProcessor) -> Any:
        if isinstance(t, Reference) and isinstance(target := t.target, CfnResource):
            self.targets.append(target)
        return super().resolve_token(t, context, post_processor)
