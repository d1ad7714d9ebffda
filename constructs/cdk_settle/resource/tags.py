"""Collects a resource's tags."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from aws_cdk import TagManager, TagType

from cdk_settle_handlers.model.resource import TAG_MAP_FORMAT


class TagManagerWithStackTags(TagManager):
    """A tag manager that includes the stack's tags, which CloudFormation does not pass to custom resources."""

    def __init__(self, type_name: str, tags: Mapping[str, str], stack_tags: Callable[[], Mapping[str, str]]) -> None:
        super().__init__(TagType.MAP, type_name, dict(tags) or None)
        self._stack_tags = stack_tags
        self.final_tags: dict[str, str] | None = None

    def collect_final_tags(self) -> None:
        """Collect the tags once aspects have run, so that rendering them needs no further jsii call."""
        self.final_tags = self._with_stack_tags(None)

    def render_tags(self, combine_with_tags: Any = None) -> Any:
        tags = None if combine_with_tags else self.final_tags
        return TAG_MAP_FORMAT.encode(self._with_stack_tags(combine_with_tags) if tags is None else tags) or None

    def _with_stack_tags(self, combine_with_tags: Any) -> dict[str, str]:
        return {**self._stack_tags(), **(super().render_tags(combine_with_tags) or {})}
