"""Keeps a deploy waiting beyond the one hour that CloudFormation allows a custom resource.

A resource that is not ready after 55 minutes responds early, and a chain of continuation resources waits for up to an
hour each. Dependants wait for the last continuation. References still point at the resource itself, so that a longer
timeout changes no export.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence, Set
from functools import partial
from itertools import pairwise

from aws_cdk import CfnResource, CfnStack, Stack
from constructs import Construct

from cdk_settle_handlers.cloudformation.protocol import (
    RUNNING_EXECUTION_ATTRIBUTE,
    STATE_MACHINE_ARN_PROPERTY,
    TIMEOUT_CONTINUATION_RESOURCE_TYPE,
)

from ..synth.dependencies import add_cfn_depends_on
from ..synth.hooks import run_after_aspects
from ..synth.references import referenced_resources
from .managed_resource import CustomResourceConstructProtocol, wrap_list_item_in_fn_if

_DEPENDENCY_METADATA_KEY_PREFIX = "cdk-settle:waits-for:"
_REFERENCED_LOGICAL_ID_PATTERN = re.compile(r'(?:"Ref": "|"Fn::GetAtt": \[?"|\$\{)(\w+)')


def add_timeout_continuation_resources(
    scope: Construct,
    resource: CfnResource,
    length: int,
    request_properties: Mapping[str, str],
    late_attributes: Sequence[str],
) -> list[CfnResource]:
    """Create a chain of continuation resources.

    The last continuation has the same id for every chain length, and returns the attributes that are known only when
    the resource is ready.
    """
    if not length:
        return []
    properties = {
        "ServiceToken": request_properties["ServiceToken"],
        STATE_MACHINE_ARN_PROPERTY: request_properties[STATE_MACHINE_ARN_PROPERTY],
        RUNNING_EXECUTION_ATTRIBUTE: resource.get_att(RUNNING_EXECUTION_ATTRIBUTE),
        "Continues": {"Type": resource.cfn_resource_type, "LogicalId": resource.logical_id, "PhysicalId": resource.ref},
    }
    last = {**properties, "Last": True, "Attributes": {name: resource.get_att(name) for name in late_attributes}}
    chain = [
        *(
            CfnResource(scope, f"Hour{n + 2}", type=TIMEOUT_CONTINUATION_RESOURCE_TYPE, properties=properties)
            for n in range(length - 1)
        ),
        CfnResource(scope, "Settled", type=TIMEOUT_CONTINUATION_RESOURCE_TYPE, properties=last),
    ]
    for earlier, later in pairwise(chain):
        later.node.add_dependency(earlier)
    return chain


def make_dependants_wait_until_ready(stack: Stack, resources: Mapping[str, CustomResourceConstructProtocol]) -> None:
    """Make a resource's dependants also depend on the last of the helper resources that extend its timeout."""
    if not (continued := {id: one for id, one in resources.items() if one._timeout_continuation_resources}):
        return
    for resource in continued.values():
        for continuation in resource._timeout_continuation_resources:
            continuation.cfn_options.condition = resource._resource.cfn_options.condition
    for node in stack.node.find_all():
        if (
            isinstance(node, CfnResource)
            and node.stack is stack
            and node.cfn_resource_type != TIMEOUT_CONTINUATION_RESOURCE_TYPE
        ):
            wait = partial(_depend_on_timeout_continuations, node, continued)
            wait()
            if isinstance(node, CfnStack):
                # CDK adds a nested stack's parameters later, and then searches its resource for references again.
                run_after_aspects(wait, node)


def _depend_on_timeout_continuations(
    dependant: CfnResource, continued: Mapping[str, CustomResourceConstructProtocol]
) -> None:
    for logical_id in sorted(_logical_ids_used_by_resource(dependant, continued.keys())):
        resource = continued[logical_id]
        condition, last = resource._resource.cfn_options.condition, resource._timeout_continuation_resources[-1]
        if condition and dependant.cfn_options.condition is not condition:
            # DependsOn cannot be conditional, so a conditional Ref in Metadata creates the dependency instead.
            dependant.add_metadata(
                _DEPENDENCY_METADATA_KEY_PREFIX + logical_id,
                [wrap_list_item_in_fn_if(resource._cfn_condition_id, last.ref)],
            )
        else:
            add_cfn_depends_on(dependant, last)


def _logical_ids_used_by_resource(resource: CfnResource, logical_ids: Set[str]) -> set[str]:
    """Which of the given logical ids the resource refers to or depends on. CDK hides native resources' overrides."""
    stack, properties = resource.stack, [resource._cfn_properties, getattr(resource, "overrides", {})]
    dependencies = [one for one in resource.obtain_dependencies() if isinstance(one, CfnResource)]
    used = set(_REFERENCED_LOGICAL_ID_PATTERN.findall(json.dumps(stack.resolve(properties)))) & logical_ids
    # Until CDK wires up references between stacks, a resource of another stack also appears as a bare logical id.
    targets = referenced_resources(stack, properties) if used else []
    used -= set(stack.resolve([one.logical_id for one in targets if one.stack is not stack]))
    local = stack.resolve([one.logical_id for one in (*targets, *dependencies) if one.stack is stack])
    return used | (set(local) & logical_ids)
