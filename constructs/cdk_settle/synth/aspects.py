"""Adds the library's aspects."""

from __future__ import annotations

from collections.abc import Callable

import jsii
from aws_cdk import AspectPriority, Aspects, IAspect, Stage
from constructs import IConstruct


def apply_everywhere(aspect: IAspect, scope: IConstruct) -> None:
    # Aspects do not enter a Stage, so each stage that exists by now gets this one too.
    for stage in [scope, *(node for node in scope.node.find_all()[1:] if Stage.is_stage(node))]:
        Aspects.of(stage).add(aspect, priority=AspectPriority.MUTATING)


def run_among_aspects(action: Callable[[], None], anchor: IConstruct) -> None:
    """It runs for each construct in `anchor`. A validation is too late to add a reference, or a construct to visit."""
    Aspects.of(anchor).add(_Action(action), priority=AspectPriority.DEFAULT)


@jsii.implements(IAspect)
class _Action:
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def visit(self, _node: IConstruct) -> None:
        self._action()
