"""Refuses names that a deploy would refuse only halfway through, after other resources have changed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from aws_cdk import CfnResource, Stack

from cdk_settle_handlers.model.resource import ResourceModel
from cdk_settle_handlers.model.types import Values

from ..props.tokens import is_token


def name_problems(resource: CfnResource, model: type[ResourceModel], values: Values) -> Iterator[str]:
    name, adopt = values.get(model.name_field), values["adopt"]
    adopted = adopt.rpartition("/")[2] if adopt and model.is_id_or_arn(adopt) else adopt
    # Where names can be shared, an id or an ARN says nothing of the name.
    tells_name = adopt and not is_token(adopt) and (model.unique_names or not model.is_id_or_arn(adopt))
    if tells_name and name not in (None, adopted) and not is_token(name):
        yield (
            f"adopt is {adopt!r} and {model.name_field} is {name!r}, but a name cannot change: make them agree, or "
            f"remove {model.name_field}"
        )
    prop, claim = (model.name_field, name) if name and model.unique_names else ("adopt", adopted)
    if not claim:
        return
    lineage = list(_with_parents(resource))
    if any(one.cfn_options.condition for one in lineage):
        return
    path = resource.node.path.rpartition("/")[0]
    if (first := _claims_of(lineage[-1].stack).setdefault((model.type_name, claim), path)) != path:
        noun = model.noun
        yield f"{prop} is {values[prop]!r}, but {first} declares that {noun} too: rename one, or share a construct"


@cache
def _claims_of(stack: Stack) -> dict[tuple[str, str], str]:
    """Not of the whole app: its stacks may be alternatives, go to other Regions, or be handing a resource over."""
    return {}


def _with_parents(resource: CfnResource | None) -> Iterator[CfnResource]:
    while resource:
        yield resource
        resource = resource.stack.nested_stack_resource
