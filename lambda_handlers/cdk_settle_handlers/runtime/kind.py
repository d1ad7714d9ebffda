"""Describes one kind of resource to the code that all kinds share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol, cast

if TYPE_CHECKING:
    from ..aws.rates import RateLimits
    from ..model.iam import Condition, Grant, Scope
    from ..model.resource import ResourceModel
    from .manager import AnyManager


class Grants(Protocol):
    """The functions that a kind's `iam.py` must have. Its construct may call others for optional props."""

    def base(self, scope: Scope) -> Sequence[Grant]:
        """What the provider needs for every resource of the kind."""

    def check_removal(self, scope: Scope) -> Sequence[Grant]:
        """The reads by which the provider finds the work that a removal would end."""

    def check_drift(self, scope: Scope) -> Sequence[Grant]:
        """The reads of a DriftCheck."""

    def repair_drift(self, scope: Scope, if_ours: Condition) -> Sequence[Grant]:
        """The writes of a DriftCheck with `fix=True`."""


@dataclass(frozen=True)
class Kind:
    """Its code is imported on first use, so that synth needs no boto3 and a request loads one kind only."""

    type_name: str
    """The type of its custom resource."""
    package: str
    """The Python package with its code. The two paths below are relative to it, as "module:Class"."""
    model_path: str
    manager_path: str
    endpoints: Mapping[str, str]
    """By the prefix of its IAM actions, the VPC endpoint of each service that its manager calls."""
    rate_limits: RateLimits

    @cached_property
    def model(self) -> type[ResourceModel]:
        return cast("type[ResourceModel]", self.load(self.model_path))

    @cached_property
    def manager(self) -> type[AnyManager]:
        return cast("type[AnyManager]", self.load(self.manager_path))

    @cached_property
    def grants(self) -> Grants:
        return cast("Grants", self.load("iam"))

    def load(self, path: str) -> Any:
        """Import "module" or "module:name" from the kind's package."""
        return resolve_name(f"{self.package}.{path}")
