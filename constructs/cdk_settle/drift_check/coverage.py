"""Finds the resources and nested stacks that a DriftCheck covers, and the IAM permissions to read them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from aws_cdk import Aws, CfnOutput, CfnResource, Fn, Stack, Token

from cdk_settle_handlers.drift_check import protocol
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.iam import IamAllowStatement, StackIamContext
from cdk_settle_handlers.model.markers import short_hash

from ..resource.base import CustomResourceConstruct
from ..synth.stacks import root_stack_of


class DriftCheckTargets:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self.resource_classes: dict[str, type[CustomResourceConstruct]] = {}
        """Maps each covered resource type to the class of a construct that declares one."""
        self._nested_chains: dict[str, list[Stack]] = {}
        """Maps the path of each nested stack with a managed resource to its chain of stacks, outermost first."""
        for node in stack.node.find_all():
            if (
                isinstance(node, CustomResourceConstruct)
                and (chain := self._nested_stack_chain(node.stack)) is not None
            ):
                self.resource_classes[node._properties_model.type_name] = type(node)
                self._nested_chains |= {one.node.path: chain[: depth + 1] for depth, one in enumerate(chain)}

    @property
    def nested_stack_logical_id_paths(self) -> list[str]:
        return [
            "".join(f"{_nested_stack_resource(one).logical_id}/" for one in chain)
            for chain in self._nested_chains.values()
        ]

    def grants(self, scope: StackIamContext, *, fix: bool) -> Iterator[IamAllowStatement]:
        stack_ids = [scope.stack_id, *map(_nested_stack_id, self._nested_chains.values())]
        yield from protocol.grants_to_read_stacks(stack_ids)
        if parent := self._stack.nested_stack_parent:
            yield from protocol.grants_to_read_root_stack(root_stack_of(parent).stack_id)
        kinds = [KINDS[name].grants for name in sorted(self.resource_classes)]
        yield from (grant for kind in kinds for grant in kind.check_drift(scope))
        if fix and kinds:
            if_owned = protocol.stack_tag_iam_condition(stack_ids)
            repairs = [grant for kind in kinds for grant in kind.repair_drift(scope, if_owned)]
            yield from (grant for grant in repairs if grant.condition != if_owned)
            if writes := [grant for grant in repairs if grant.condition == if_owned]:
                yield _merge_iam_grants(writes)

    def _nested_stack_chain(self, stack: Stack | None) -> list[Stack] | None:
        """The nested stacks from the checked stack down to `stack`, or None if `stack` is deployed separately."""
        chain: list[Stack] = []
        while stack is not None and stack is not self._stack:
            chain.insert(0, stack)
            stack = stack.nested_stack_parent
        return None if stack is None else chain


def _merge_iam_grants(writes: Sequence[IamAllowStatement]) -> IamAllowStatement:
    """Merge IAM statements that share a condition, since the condition lists every stack and is long."""
    actions = [action for grant in writes for action in grant.actions]
    return IamAllowStatement(actions, [arn for grant in writes for arn in grant.resources], writes[0].condition)


def _nested_stack_id(chain: Sequence[Stack]) -> str:
    """The stack id of the last stack in a chain of nested stacks, as an expression for the parent of the first."""
    outermost, resource = chain[0], _nested_stack_resource(chain[0])
    value = resource.ref
    if len(chain) > 1:
        # CDK would pass the reference up through outputs by itself, but would ignore the nested stacks' conditions.
        id = "SettleStackId" + short_hash(chain[-1].node.path.removeprefix(outermost.node.path), length=8)
        output = outermost.node.try_find_child(id) or CfnOutput(outermost, id, value=_nested_stack_id(chain[1:]))
        assert isinstance(output, CfnOutput)
        value = Token.as_string(resource.get_att(f"Outputs.{outermost.resolve(output.logical_id)}"))
    condition = resource.cfn_options.condition
    return Token.as_string(Fn.condition_if(condition.logical_id, value, Aws.STACK_ID)) if condition else value


def _nested_stack_resource(nested: Stack) -> CfnResource:
    assert nested.nested_stack_resource
    return nested.nested_stack_resource
