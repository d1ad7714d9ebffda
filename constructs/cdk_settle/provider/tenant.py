"""What the provider asks of the resources that it serves, at the end of synth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from aws_cdk import CfnResource

from cdk_settle_handlers.model.iam import Grant
from cdk_settle_handlers.model.resource import ResourceModel
from cdk_settle_handlers.model.types import Values


class Tenant(Protocol):
    @property
    def _model(self) -> type[ResourceModel]: ...

    @property
    def _resource(self) -> CfnResource: ...

    @property
    def _continuations(self) -> Sequence[CfnResource]: ...

    @property
    def _condition(self) -> str | None:
        """The logical id of the resource's condition."""

    @property
    def _digest(self) -> str:
        """Changes with the plain values that can replace or end the resource."""

    def _removal_check_grants(self) -> Sequence[Grant]:
        """What another stack's provider needs in order to tell whether this resource may be removed."""

    def _finish(self) -> tuple[list[str], Values]:
        """The problems that show only now, and the properties as the template has them."""

    def _mark(self) -> None:
        """Add the resource by which `cdk diff` shows a replacement."""


def only_if(condition: str | None, item: Any) -> Any:
    """An item of a list that is there only under the condition."""
    return {"Fn::If": [condition, item, {"Ref": "AWS::NoValue"}]} if condition else item
