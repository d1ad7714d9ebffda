"""The interface through which the provider uses the constructs whose resources it manages."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from aws_cdk import CfnResource, ICfnResourceOptions

from cdk_settle_handlers.model.resource import ResourceModel
from cdk_settle_handlers.model.types import ValuesByName

from ..synth.nag_findings import NagReason


class ManagedResource(Protocol):
    @property
    def _model(self) -> type[ResourceModel]: ...

    @property
    def _resource(self) -> CfnResource: ...

    @property
    def _cfn_options(self) -> ICfnResourceOptions: ...

    @property
    def _continuations(self) -> Sequence[CfnResource]: ...

    @property
    def _nag_policy_reasons(self) -> Sequence[NagReason]: ...

    @property
    def _condition(self) -> str | None:
        """The logical id of the resource's CloudFormation condition."""

    @property
    def _removal_check_digest(self) -> str:
        """A hash of the literal property values whose change can replace or terminate the resource."""

    @property
    def _may_be_renamed_construct(self) -> bool:
        """Whether adding this construct while a retained one is removed should be checked as an accidental rename."""

    @property
    def _template_properties(self) -> ValuesByName:
        """The resource's declared properties, with overrides applied and tokens resolved."""

    def _collect_tags(self) -> None:
        """Collect the resource's tags from its props, from aspects and from its stack."""

    def _finish_template(self, *, has_removal_policy: bool) -> None:
        """Make the template changes that depend on what aspects have done."""

    def _sort_dependencies(self) -> None:
        """Give DependsOn an order that does not change when the construct is moved."""

    def _validate(self, properties: ValuesByName) -> Iterable[str]:
        """Report the problems in the resource's final properties, without changing the template."""


def conditional_item(condition: str | None, item: Any) -> Any:
    """Wrap a list item so that CloudFormation omits the item unless the condition is true."""
    return {"Fn::If": [condition, item, {"Ref": "AWS::NoValue"}]} if condition else item
