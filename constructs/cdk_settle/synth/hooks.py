"""Runs Python code at a chosen phase of CDK's synthesis.

CDK runs aspects, resolves every token once to find references, wires up references between stacks, runs validations
unless the app skips them, and renders the templates. Nested templates are rendered and hashed before validation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import jsii
from aws_cdk import (
    AspectPriority,
    Aspects,
    CfnResource,
    IAnyProducer,
    IAspect,
    IResolvable,
    IResolveContext,
    Lazy,
    Stage,
)
from constructs import IConstruct, IValidation


def add_aspect_to_stages(aspect: IAspect, scope: IConstruct) -> None:
    """Add an aspect to a scope and to each Stage that the scope already has, since aspects do not enter a Stage."""
    for stage in [scope, *(node for node in scope.node.find_all()[1:] if Stage.is_stage(node))]:
        Aspects.of(stage).add(aspect, priority=AspectPriority.MUTATING)


def run_as_aspect(action: Callable[[], None], scope: IConstruct) -> None:
    """Run `action` once for each construct in `scope`, while other aspects can still visit what the action adds."""
    Aspects.of(scope).add(_CallbackAspect(action), priority=AspectPriority.DEFAULT)


def run_after_aspects(action: Callable[[], object], resource: CfnResource) -> None:
    """Run `action` whenever CDK searches `resource` for references, which is after all aspects have run.

    CDK also searches the action's result for references. The override that triggers the action is not rendered.
    """
    trigger = _LazyValueProducer(lambda context: action() if context.preparing else None)
    resource.add_override("cdk-settle:after-aspects", Lazy.uncached_any(trigger))


def lazy_value_at_template_render(produce: Callable[[], object]) -> IResolvable:
    """A token whose value is computed when the template is rendered, after references between stacks are wired up."""
    return Lazy.uncached_any(_LazyValueProducer(lambda context: None if context.preparing else produce()))


def add_synth_validation(scope: IConstruct, problems: Callable[[], Iterable[str]]) -> None:
    """Report problems at synth. An app can skip validation, so `problems` must not change the template."""
    scope.node.add_validation(_CallbackValidation(problems))


@jsii.implements(IAspect)
class _CallbackAspect:
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def visit(self, _node: IConstruct) -> None:
        self._action()


@jsii.implements(IAnyProducer)
class _LazyValueProducer:
    def __init__(self, produce: Callable[[IResolveContext], object]) -> None:
        self._produce = produce

    def produce(self, context: IResolveContext) -> Any:
        return self._produce(context)


@jsii.implements(IValidation)
class _CallbackValidation:
    def __init__(self, problems: Callable[[], Iterable[str]]) -> None:
        self._problems = problems

    def validate(self) -> list[str]:
        return list(self._problems())
