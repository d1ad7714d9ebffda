"""What a template can read outside its stack: exports, other stacks' outputs and the parameter store.

A value that is "coming" is as it will be once the stacks that were planned earlier have been deployed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from botocore.exceptions import ClientError

from cdk_settle_handlers.aws.client import paginate
from cdk_settle_handlers.aws.errors import ignoring, matches
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.stacks import outputs_of
from cdk_settle_handlers.model.types import Values
from cdk_settle_handlers.model.unknown import UNKNOWN

from .expressions import Missing
from .upstream import Offers, Upstream


class Surroundings:
    def __init__(self, account: Account, upstream: Upstream) -> None:
        self.account, self._upstream = account, upstream
        self.read: dict[str, Any] = {}
        """Each answer so far, by what it is the value of."""
        self.denied: list[str] = []
        """What the command may not read, and so takes to be unknown."""
        self._outputs: dict[tuple[str, str], dict[str, str] | None] = {}

    def export(self, name: str) -> Any:
        return self._noted(f"export {name}", self._exports.get(name))

    def coming_export(self, name: str) -> Any:
        planned = self._upstream.exports(self.account.id, self.account.region)
        if name not in planned or planned[name] == self._exports.get(name):
            return self.export(name)
        if name in self._exports and self.importers(name):
            # CloudFormation would rather fail the other stack's deploy, as that stack's plan says.
            return self.export(name)
        return _unless_removed(f"export {name}", planned[name])

    def stack_output(self, source: Values) -> Any:
        """Only CloudFormation may assume a role that the source names, so then only an earlier plan can tell."""
        region, stack, name = source.get("Region", self.account.region), source["StackName"], source["OutputName"]
        subject = f"output {name} of stack {stack} in {region}"
        if planned := self._planned(source):
            return self._noted(subject, planned.deployed_outputs.get(name))
        if "RoleArn" in source:
            return UNKNOWN
        if (region, stack) not in self._outputs:
            self._outputs[region, stack] = None
            with self._unless_denied(f"the outputs of stack {stack} in {region}"):
                self._outputs[region, stack] = outputs_of(self.account.stacks_in(region).describe(stack) or {})
        outputs = self._outputs[region, stack]
        return UNKNOWN if outputs is None else self._noted(subject, outputs.get(name))

    def coming_output(self, source: Values) -> Any:
        planned, name = self._planned(source), source["OutputName"]
        if planned is None or name not in planned.outputs:
            return self.stack_output(source)
        return _unless_removed(f"output {name} of stack {source['StackName']}", planned.outputs[name])

    def stored_parameter(self, name: str) -> Any:
        subject = f"SSM parameter {name}"
        if subject not in self.read:
            self.read[subject] = UNKNOWN
            with ignoring("^ParameterNotFound"), self._unless_denied(f"the {subject}"):
                self.read[subject] = self.account.aws.client("ssm").get_parameter(Name=name)["Parameter"]["Value"]
        return self.read[subject]

    def coming_parameter(self, name: str) -> Any:
        planned = self._upstream.parameters(self.account.id, self.account.region)
        if name not in planned:
            return self.stored_parameter(name)
        return _unless_removed(f"SSM parameter {name}", planned[name])

    def importers(self, export: str) -> list[str]:
        with ignoring("is not imported by any stack"):
            return sorted(paginate(self.account.stacks.client, "list_imports", ExportName=export))
        return []

    @cached_property
    def _exports(self) -> dict[str, str]:
        return {one["Name"]: one["Value"] for one in paginate(self.account.stacks.client, "list_exports")}

    def _planned(self, source: Values) -> Offers | None:
        role = re.match(r"arn:[^:]+:iam::(\d+):", str(source.get("RoleArn")))
        if "RoleArn" in source and not role:
            return None
        region = source.get("Region", self.account.region)
        return self._upstream.stack(role[1] if role else self.account.id, region, source["StackName"])

    @contextmanager
    def _unless_denied(self, subject: str) -> Iterator[None]:
        """A deploy reads under CDK's role, which may see more than the operator does."""
        try:
            yield
        except ClientError as error:
            if not matches(error, "^AccessDenied"):
                raise
            self.denied.append(subject)

    def _noted(self, subject: str, value: str | None) -> Any:
        if value is None:
            return Missing(f"it reads the {subject}, which does not exist. Deploy the stack that has it first.")
        self.read[subject] = value
        return value


def _unless_removed(subject: str, value: Any) -> Any:
    gone = Missing(f"it reads the {subject}, which the deploy of an earlier stack removes.")
    return gone if value is None else value
