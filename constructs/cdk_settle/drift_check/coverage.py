"""What a DriftCheck covers: its stack and those nested in it, as they are at the end of synth."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from aws_cdk import Aws, CfnOutput, CfnResource, Fn, Stack, Token

from cdk_settle_handlers.drift_check import protocol
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.iam import Grant, Scope
from cdk_settle_handlers.model.markers import short_hash

from ..resource.base import SettledResource
from ..synth.stacks import root_stack_of


class Coverage:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self.resource_classes: dict[str, type[SettledResource]] = {}
        """Maps each covered resource type to the class of a construct that declares one."""
        self._nested: dict[str, list[Stack]] = {}
        """The nested stacks that lead to a resource of ours, each with those above it, outermost first."""
        for node in stack.node.find_all():
            if isinstance(node, SettledResource) and (way := self._way_to(node.stack)) is not None:
                self.resource_classes[node._model.type_name] = type(node)
                self._nested |= {one.node.path: way[: depth + 1] for depth, one in enumerate(way)}

    @property
    def nested_addresses(self) -> list[str]:
        return ["".join(f"{_resource_of(one).logical_id}/" for one in way) for way in self._nested.values()]

    def grants(self, scope: Scope, *, fix: bool) -> Iterator[Grant]:
        stack_ids = [scope.stack_id, *map(_stack_id, self._nested.values())]
        yield from protocol.read_stacks(stack_ids)
        if parent := self._stack.nested_stack_parent:
            yield from protocol.read_root_stack(root_stack_of(parent).stack_id)
        kinds = [KINDS[name].grants for name in sorted(self.resource_classes)]
        yield from (grant for kind in kinds for grant in kind.check_drift(scope))
        if fix and kinds:
            if_owned = protocol.if_tagged_by_stacks(stack_ids)
            repairs = [grant for kind in kinds for grant in kind.repair_drift(scope, if_owned)]
            yield from (grant for grant in repairs if grant.condition != if_owned)
            if writes := [grant for grant in repairs if grant.condition == if_owned]:
                yield _merged(writes)

    def _way_to(self, stack: Stack | None) -> list[Stack] | None:
        """None for a stack that is only defined within this one, and is deployed by itself."""
        way: list[Stack] = []
        while stack is not None and stack is not self._stack:
            way.insert(0, stack)
            stack = stack.nested_stack_parent
        return None if stack is None else way


def _merged(writes: Sequence[Grant]) -> Grant:
    """Their common condition lists every stack, so it is written once."""
    actions = [action for grant in writes for action in grant.actions]
    return Grant(actions, [arn for grant in writes for arn in grant.resources], writes[0].condition)


def _stack_id(way: Sequence[Stack]) -> str:
    """The id of the innermost stack, for the template that holds the outermost one."""
    outermost, resource = way[0], _resource_of(way[0])
    value = resource.ref
    if len(way) > 1:
        # CDK would hand a reference up by itself, but without regard to the conditions on its way.
        id = "SettleStackId" + short_hash(way[-1].node.path.removeprefix(outermost.node.path), length=8)
        output = outermost.node.try_find_child(id) or CfnOutput(outermost, id, value=_stack_id(way[1:]))
        assert isinstance(output, CfnOutput)
        value = Token.as_string(resource.get_att(f"Outputs.{outermost.resolve(output.logical_id)}"))
    condition = resource.cfn_options.condition
    return Token.as_string(Fn.condition_if(condition.logical_id, value, Aws.STACK_ID)) if condition else value


def _resource_of(nested: Stack) -> CfnResource:
    assert nested.nested_stack_resource
    return nested.nested_stack_resource
