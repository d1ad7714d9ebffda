"""What a DriftCheck covers: its stack and those nested in it, as they are at the end of synth."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from aws_cdk import Aws, CfnOutput, CfnResource, Fn, Stack, Token

from cdk_settle_handlers.drift_check import protocol
from cdk_settle_handlers.kinds.batch_environment import iam as batch
from cdk_settle_handlers.kinds.batch_environment.model import ComputeEnvironmentModel
from cdk_settle_handlers.kinds.ecs_cluster import iam as ecs
from cdk_settle_handlers.kinds.ecs_cluster.model import EcsClusterModel
from cdk_settle_handlers.kinds.emr_cluster import iam as emr
from cdk_settle_handlers.kinds.emr_cluster.model.cluster import EmrClusterModel
from cdk_settle_handlers.model.iam import Grant, Scope
from cdk_settle_handlers.model.markers import short_hash

from ..resource.base import SettledResource
from ..synth.stacks import root_of

_GRANTS = {
    EcsClusterModel.type_name: (ecs.check_drift, ecs.repair_drift),
    ComputeEnvironmentModel.type_name: (batch.check_drift, batch.repair_drift),
    EmrClusterModel.type_name: (emr.check_drift, emr.repair_drift),
}


class Coverage:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self.type_names: set[str] = set()
        self._nested: dict[str, list[Stack]] = {}
        """The nested stacks that lead to a resource of ours, each with those above it, outermost first."""
        for node in stack.node.find_all():
            if isinstance(node, SettledResource) and (way := self._way_to(node.stack)) is not None:
                self.type_names.add(node._model.type_name)
                self._nested |= {one.node.path: way[: depth + 1] for depth, one in enumerate(way)}

    @property
    def nested_addresses(self) -> list[str]:
        return ["".join(f"{_resource_of(one).logical_id}/" for one in way) for way in self._nested.values()]

    def grants(self, scope: Scope, *, fix: bool) -> Iterator[Grant]:
        stack_ids = [scope.stack_id, *map(_stack_id, self._nested.values())]
        yield from protocol.read_stacks(stack_ids)
        if parent := self._stack.nested_stack_parent:
            yield from protocol.read_root_stack(root_of(parent).stack_id)
        kinds = [_GRANTS[name] for name in sorted(self.type_names)]
        yield from (grant for check, _ in kinds for grant in check(scope))
        if fix and kinds:
            repairs = [grant for _, repair in kinds for grant in repair(scope, protocol.if_marked_by(stack_ids))]
            yield from (grant for grant in repairs if not grant.condition)
            yield _merged([grant for grant in repairs if grant.condition])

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
