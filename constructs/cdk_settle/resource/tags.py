"""Collects a resource's tags."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from aws_cdk import TagManager, TagType

from cdk_settle_handlers.model.resource import TAGS


class InheritingTagManager(TagManager):
    """Renders the stack's tags too, since CloudFormation gives custom resources none."""

    def __init__(self, type_name: str, tags: Mapping[str, str], stack_tags: Callable[[], Mapping[str, str]]) -> None:
        super().__init__(TagType.MAP, type_name, dict(tags) or None)
        self._stack_tags = stack_tags
        self.as_rendered: dict[str, str] = {}
        """Only valid at the end of synth. CDK renders the tags once, when it looks for references."""

    def render_tags(self, combine_with_tags: Any = None) -> Any:
        self.as_rendered = {**self._stack_tags(), **(super().render_tags(combine_with_tags) or {})}
        return TAGS.encode(self.as_rendered) or None
