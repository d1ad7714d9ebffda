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

from .expressions import UnresolvedReference
from .planned_stacks import PlannedStacks, PlannedStackValues


class CrossStackValueReader:
    def __init__(self, account: Account, planned_stacks: PlannedStacks) -> None:
        self.account, self._planned_stacks = account, planned_stacks
        self.values_read: dict[str, Any] = {}
        """The values read so far, by a description such as "export VpcId"."""
        self.denied: list[str] = []
        """Descriptions of the values that the command was denied. They are treated as unknown."""
        self._outputs: dict[tuple[str, str], dict[str, str] | None] = {}

    def read_export(self, name: str) -> Any:
        return self._record_value_or_report_missing(f"export {name}", self._exports.get(name))

    def export_after_earlier_stacks_deploy(self, name: str) -> Any:
        planned = self._planned_stacks.exports_after_deploy(self.account.id, self.account.region)
        if name not in planned or planned[name] == self._exports.get(name):
            return self.read_export(name)
        if name in self._exports and self.stacks_importing_export(name):
            # An imported export cannot change: CloudFormation fails the exporting stack's deploy instead.
            return self.read_export(name)
        return _unresolved_if_deploy_removes_value(f"export {name}", planned[name])

    def stack_output(self, source: ValuesByName) -> Any:
        """Read another stack's output for Fn::GetStackOutput.

        Only CloudFormation may assume the call's RoleArn, so such an output is unknown unless its stack was planned.
        """
        region, stack, name = source.get("Region", self.account.region), source["StackName"], source["OutputName"]
        subject = f"output {name} of stack {stack} in {region}"
        if planned := self._values_of_planned_stack(source):
            return self._record_value_or_report_missing(subject, planned.deployed_outputs.get(name))
        if "RoleArn" in source:
            return UNRESOLVED_VALUE
        if (region, stack) not in self._outputs:
            self._outputs[region, stack] = None
            with self._record_if_access_denied(f"the outputs of stack {stack} in {region}"):
                self._outputs[region, stack] = stack_outputs_of(
                    self.account.stack_reader_for_region(region).describe(stack) or {}
                )
        outputs = self._outputs[region, stack]
        return UNRESOLVED_VALUE if outputs is None else self._record_value_or_report_missing(subject, outputs.get(name))

    def output_after_earlier_stacks_deploy(self, source: ValuesByName) -> Any:
        planned, name = self._values_of_planned_stack(source), source["OutputName"]
        if planned is None or name not in planned.outputs:
            return self.stack_output(source)
        return _unresolved_if_deploy_removes_value(
            f"output {name} of stack {source['StackName']}", planned.outputs[name]
        )

    def ssm_parameter(self, name: str) -> Any:
        subject = f"SSM parameter {name}"
        if subject not in self.values_read:
            self.values_read[subject] = UNRESOLVED_VALUE
            with ignoring_aws_error("^ParameterNotFound"), self._record_if_access_denied(f"the {subject}"):
                self.values_read[subject] = self.account.aws.client("ssm").get_parameter(Name=name)["Parameter"][
                    "Value"
                ]
        return self.values_read[subject]

    def parameter_after_earlier_stacks_deploy(self, name: str) -> Any:
        planned = self._planned_stacks.ssm_parameters_after_deploy(self.account.id, self.account.region)
        if name not in planned:
            return self.ssm_parameter(name)
        return _unresolved_if_deploy_removes_value(f"SSM parameter {name}", planned[name])

    def stacks_importing_export(self, export: str) -> list[str]:
        with ignoring_aws_error("is not imported by any stack"):
            return sorted(paginate(self.account.stacks.client, "list_imports", ExportName=export))
        return []

    @cached_property
    def _exports(self) -> dict[str, str]:
        return {one["Name"]: one["Value"] for one in paginate(self.account.stacks.client, "list_exports")}

    def _values_of_planned_stack(self, source: ValuesByName) -> PlannedStackValues | None:
        role = re.match(r"arn:[^:]+:iam::(\d+):", str(source.get("RoleArn")))
        if "RoleArn" in source and not role:
            return None
        region = source.get("Region", self.account.region)
        return self._planned_stacks.values_of_stack(role[1] if role else self.account.id, region, source["StackName"])

    @contextmanager
    def _record_if_access_denied(self, subject: str) -> Iterator[None]:
        """A denied read is no error, since the deploy runs under CDK's role, which may have more permissions."""
        try:
            yield
        except ClientError as error:
            if not aws_error_matches(error, "^AccessDenied"):
                raise
            self.denied.append(subject)

    def _record_value_or_report_missing(self, subject: str, value: str | None) -> Any:
        if value is None:
            return UnresolvedReference(
                f"it reads the {subject}, which does not exist. Deploy the stack that has it first."
            )
        self.values_read[subject] = value
        return value


def _unresolved_if_deploy_removes_value(subject: str, value: Any) -> Any:
    gone = UnresolvedReference(f"it reads the {subject}, which the deploy of an earlier stack removes.")
    return gone if value is None else value
