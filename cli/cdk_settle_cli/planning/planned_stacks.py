"""Keeps the outputs, exports and SSM parameters that the stacks planned so far will have after their deploys."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from cdk_settle_handlers.model.types import ValuesByName
from cdk_settle_handlers.model.unknown import UNRESOLVED_VALUE

from . import exports


@dataclass
class PlannedStackValues:
    """The outputs, exports and SSM parameters that a stack will have after its deploy. None means removed."""

    deployed_outputs: dict[str, str]
    outputs: dict[str, Any] = field(default_factory=dict)
    exports: dict[str, Any] = field(default_factory=dict)
    ssm_parameters: dict[str, Any] = field(default_factory=dict)
    """The SSM parameters that the deploy writes."""

    def record_outputs(self, before: ValuesByName, after: ValuesByName, *, is_nested: bool) -> None:
        """A nested stack's exports can be imported, but Fn::GetStackOutput reads only a root stack's outputs."""
        if not is_nested:
            self.outputs = dict.fromkeys(before) | {name: one["Value"] for name, one in after.items()}
        self.exports = (
            dict.fromkeys(exports.values_by_export_name(before)) | self.exports | exports.values_by_export_name(after)
        )

    def record_ssm_parameter(self, before: ValuesByName, after: ValuesByName, value: Any) -> None:
        """`before` and `after` are the properties of an AWS::SSM::Parameter, or empty if it does not exist."""
        if "Name" in before and before["Name"] != after.get("Name"):
            # An SSM parameter that leaves the template may be retained, so its later value is unknown.
            self.ssm_parameters.setdefault(before["Name"], UNRESOLVED_VALUE)
        if "Name" in after and any(before.get(key) != after.get(key) for key in ("Name", "Value")):
            self.ssm_parameters[after["Name"]] = value


class PlannedStacks:
    def __init__(self) -> None:
        self._by_environment: defaultdict[tuple[str, str], dict[str, PlannedStackValues]] = defaultdict(dict)

    def add_stack(self, account: str, region: str, stack: str, provided_values: PlannedStackValues) -> None:
        self._by_environment[account, region][stack] = provided_values

    def values_of_stack(self, account: str, region: str, name: str) -> PlannedStackValues | None:
        return self._by_environment[account, region].get(name)

    def exports_after_deploy(self, account: str, region: str) -> dict[str, Any]:
        return {
            name: value for one in self._by_environment[account, region].values() for name, value in one.exports.items()
        }

    def ssm_parameters_after_deploy(self, account: str, region: str) -> dict[str, Any]:
        return {
            name: value
            for one in self._by_environment[account, region].values()
            for name, value in one.ssm_parameters.items()
        }
