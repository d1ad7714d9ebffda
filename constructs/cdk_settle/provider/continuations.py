"""Keeps a deploy waiting past the hour that CloudFormation gives one custom resource.

A resource that is still at work after 55 minutes answers, and a chain of continuations waits for its real end.
Whatever needs the resource then waits for the last of them. References stay on the resource itself, so that a longer
timeout changes no export.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from aws_cdk import CfnResource, Stack
from constructs import Construct

from cdk_settle_handlers.cloudformation.protocol import CONTINUATION_TYPE, WAITER_ATTRIBUTE, WAITER_KEY

from ..synth.dependencies import add_late_dependency
from .tenant import Tenant, only_if

_WAITS_FOR = "cdk-settle:waits-for:"


def add_chain(
    scope: Construct, resource: CfnResource, length: int, envelope: Mapping[str, str], late_attributes: Sequence[str]
) -> list[CfnResource]:
    """The last one has the same id for every length, and gives the attributes that come late."""
    if not length:
        return []
    properties = {
        "ServiceToken": envelope["ServiceToken"],
        WAITER_KEY: envelope[WAITER_KEY],
        WAITER_ATTRIBUTE: resource.get_att(WAITER_ATTRIBUTE),
        "Continues": {"Type": resource.cfn_resource_type, "LogicalId": resource.logical_id, "PhysicalId": resource.ref},
    }
    last = {**properties, "Last": True, "Attributes": {name: resource.get_att(name) for name in late_attributes}}
    chain = [
        *(CfnResource(scope, f"Hour{n + 2}", type=CONTINUATION_TYPE, properties=properties) for n in range(length - 1)),
        CfnResource(scope, "Settled", type=CONTINUATION_TYPE, properties=last),
    ]
    for earlier, later in pairwise(chain):
        later.node.add_dependency(earlier)
    return chain


def hold_back_dependants(stack: Stack, tenants: Sequence[Tenant]) -> None:
    """Call at the end of synth. Other stacks wait for this one anyway."""
    if not (continued := [one for one in tenants if one._continuations]):
        return
    resources = (node for node in stack.node.find_all() if isinstance(node, CfnResource) and node.stack is stack)
    needs = [(one, _needs_of(stack, one)) for one in resources if one.cfn_resource_type != CONTINUATION_TYPE]
    for tenant in continued:
        condition, last = tenant._resource.cfn_options.condition, tenant._continuations[-1]
        for continuation in tenant._continuations:
            continuation.cfn_options.condition = condition
        logical_id = stack.resolve(tenant._resource.logical_id)
        for dependant in (one for one, needed in needs if logical_id in needed):
            if condition and dependant.cfn_options.condition is not condition:
                # DependsOn cannot be conditional, and a reference in the metadata has the same effect.
                dependant.add_metadata(_WAITS_FOR + logical_id, [only_if(tenant._condition, last.ref)])
            else:
                add_late_dependency(dependant, last)


def _needs_of(stack: Stack, resource: CfnResource) -> set[str]:
    """The logical ids that it refers to or depends on. CDK tells the overrides only of our own resources."""
    dependencies = (one for one in resource.obtain_dependencies() if isinstance(one, CfnResource))
    depends_on = [{"Ref": one.logical_id} for one in dependencies if one.stack is stack]
    written = json.dumps(stack.resolve([resource._cfn_properties, getattr(resource, "overrides", {}), depends_on]))
    return set(re.findall(r'(?:"Ref": "|"Fn::GetAtt": \[?"|\$\{)(\w+)', written))
