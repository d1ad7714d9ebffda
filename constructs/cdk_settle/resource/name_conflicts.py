"""Finds name conflicts at synth, which a deploy would report only after other resources have changed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from aws_cdk import CfnResource, Stack

from cdk_settle_handlers.model.resource import ResourceModel
from cdk_settle_handlers.model.types import ValuesByName

from ..props.tokens import is_cdk_token


def name_conflict_errors(resource: CfnResource, model: type[ResourceModel], values: ValuesByName) -> Iterator[str]:
    name, adopt = values.get(model.name_field), values["adopt"]
    adopted = adopt.rpartition("/")[2] if adopt and model.is_id_or_arn(adopt) else adopt
    # If AWS allows duplicate names for the resource type, an id or an ARN does not contain the name.
    adopt_gives_name = (
        adopt and not is_cdk_token(adopt) and (model.aws_requires_unique_names or not model.is_id_or_arn(adopt))
    )
    if adopt_gives_name and name not in (None, adopted) and not is_cdk_token(name):
        yield (
            f"adopt is {adopt!r} and {model.name_field} is {name!r}, but a name cannot change: make them agree, or "
            f"remove {model.name_field}"
        )
    prop, declared_name = (model.name_field, name) if name and model.aws_requires_unique_names else ("adopt", adopted)
    if not declared_name:
        return
    resource_and_parents = list(_resource_and_enclosing_nested_stacks(resource))
    if any(one.cfn_options.condition for one in resource_and_parents):
        return
    path = resource.node.path.rpartition("/")[0]
    if (
        first := _construct_paths_by_resource_name(resource_and_parents[-1].stack).setdefault(
            (model.type_name, declared_name), path
        )
    ) != path:
        noun = model.type_display_name
        yield f"{prop} is {values[prop]!r}, but {first} declares that {noun} too: rename one, or share a construct"


@cache
def _construct_paths_by_resource_name(stack: Stack) -> dict[tuple[str, str], str]:
    """Maps each (resource type, name) in a root stack to the construct that declares it.

    Separate stacks may use the same name, for example in different Regions or while a resource moves between them.
    """
    return {}


def _resource_and_enclosing_nested_stacks(resource: CfnResource | None) -> Iterator[CfnResource]:
    while resource:
        yield resource
        resource = resource.stack.nested_stack_resource
