"""Reads the values that a template takes from outside its stack: exports, stack outputs and SSM parameters.

A value "after earlier stacks" is the value once the stacks that were planned earlier have been deployed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from botocore.exceptions import ClientError

from cdk_settle_handlers.aws.client import paginate
from cdk_settle_handlers.aws.errors import aws_error_matches, ignoring_aws_error
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.stacks import stack_outputs_of
from cdk_settle_handlers.model.types import ValuesByName
from cdk_settle_handlers.model.unknown import UNRESOLVED_VALUE

from .expressions import MissingValue
from .planned_stacks import PlannedStacks, ProvidedValues


class ExternalValues:
    def __init__(self, account: Account, planned_stacks: PlannedStacks) -> None:
        self.account, self._planned_stacks = account, planned_stacks
        self.values_read: dict[str, Any] = {}
        """The values read so far, by a description such as "export VpcId"."""
        self.denied: list[str] = []
        """Descriptions of the values that the command was denied. They are treated as unknown."""
        self._outputs: dict[tuple[str, str], dict[str, str] | None] = {}

    def export(self, name: str) -> Any:
        return self._record_value(f"export {name}", self._exports.get(name))

    def export_after_earlier_stacks(self, name: str) -> Any:
        planned = self._planned_stacks.exports(self.account.id, self.account.region)
        if name not in planned or planned[name] == self._exports.get(name):
            return self.export(name)
        if name in self._exports and self.importers(name):
            # An imported export cannot change: CloudFormation fails the exporting stack's deploy instead.
            return self.export(name)
        return _missing_if_removed(f"export {name}", planned[name])

    def stack_output(self, source: ValuesByName) -> Any:
        """Only CloudFormation may assume a role that the source names, so such a value comes from an earlier plan."""
        region, stack, name = source.get("Region", self.account.region), source["StackName"], source["OutputName"]
        subject = f"output {name} of stack {stack} in {region}"
        if planned := self._planned_stack(source):
            return self._record_value(subject, planned.deployed_outputs.get(name))
        if "RoleArn" in source:
            return UNRESOLVED_VALUE
        if (region, stack) not in self._outputs:
            self._outputs[region, stack] = None
            with self._recording_denial(f"the outputs of stack {stack} in {region}"):
                self._outputs[region, stack] = stack_outputs_of(
                    self.account.stack_reader_for_region(region).describe(stack) or {}
                )
        outputs = self._outputs[region, stack]
        return UNRESOLVED_VALUE if outputs is None else self._record_value(subject, outputs.get(name))

    def output_after_earlier_stacks(self, source: ValuesByName) -> Any:
        planned, name = self._planned_stack(source), source["OutputName"]
        if planned is None or name not in planned.outputs:
            return self.stack_output(source)
        return _missing_if_removed(f"output {name} of stack {source['StackName']}", planned.outputs[name])

    def ssm_parameter(self, name: str) -> Any:
        subject = f"SSM parameter {name}"
        if subject not in self.values_read:
            self.values_read[subject] = UNRESOLVED_VALUE
            with ignoring_aws_error("^ParameterNotFound"), self._recording_denial(f"the {subject}"):
                self.values_read[subject] = self.account.aws.client("ssm").get_parameter(Name=name)["Parameter"][
                    "Value"
                ]
        return self.values_read[subject]

    def ssm_parameter_after_earlier_stacks(self, name: str) -> Any:
        planned = self._planned_stacks.parameters(self.account.id, self.account.region)
        if name not in planned:
            return self.ssm_parameter(name)
        return _missing_if_removed(f"SSM parameter {name}", planned[name])

    def importers(self, export: str) -> list[str]:
        with ignoring_aws_error("is not imported by any stack"):
            return sorted(paginate(self.account.stacks.client, "list_imports", ExportName=export))
        return []

    @cached_property
    def _exports(self) -> dict[str, str]:
        return {one["Name"]: one["Value"] for one in paginate(self.account.stacks.client, "list_exports")}

    def _planned_stack(self, source: ValuesByName) -> ProvidedValues | None:
        role = re.match(r"arn:[^:]+:iam::(\d+):", str(source.get("RoleArn")))
        if "RoleArn" in source and not role:
            return None
        region = source.get("Region", self.account.region)
        return self._planned_stacks.stack(role[1] if role else self.account.id, region, source["StackName"])

    @contextmanager
    def _recording_denial(self, subject: str) -> Iterator[None]:
        """A denied read is no error, since the deploy runs under CDK's role, which may have more permissions."""
        try:
            yield
        except ClientError as error:
            if not aws_error_matches(error, "^AccessDenied"):
                raise
            self.denied.append(subject)

    def _record_value(self, subject: str, value: str | None) -> Any:
        if value is None:
            return MissingValue(f"it reads the {subject}, which does not exist. Deploy the stack that has it first.")
        self.values_read[subject] = value
        return value


def _missing_if_removed(subject: str, value: Any) -> Any:
    gone = MissingValue(f"it reads the {subject}, which the deploy of an earlier stack removes.")
    return gone if value is None else value
