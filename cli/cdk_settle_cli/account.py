"""One Region of one AWS account, as the engine needs it."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from cdk_settle_handlers.cloudformation.stacks import CloudFormationStacks
from cdk_settle_handlers.engine.aws import Aws
from cdk_settle_handlers.engine.common import working_time
from cdk_settle_handlers.engine.kind import Kind
from cdk_settle_handlers.engine.markers import Owner
from cdk_settle_handlers.engine.memo import Memo
from cdk_settle_handlers.engine.run import Request, Run
from cdk_settle_handlers.engine.schema import Values
from cdk_settle_handlers.kinds import kind_for

from .patience import PatientSession

REQUEST_ID = "cdk-settle-command"
"""No resource was ever made under this id, so the engine finds nothing to undo when a command fails."""
NOBODY = Owner("", "")


class Account:
    def __init__(
        self, session: Any, clock: Callable[[], float] = time.time, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        self.region: str = session.region_name
        self.clock, self.sleep = clock, sleep
        self._session = session
        self.aws = self._aws_in(self.region)
        self.stacks = CloudFormationStacks(self.aws)

    @cached_property
    def _caller(self) -> list[str]:
        return str(self.aws.client("sts").get_caller_identity()["Arn"]).split(":")

    @property
    def id(self) -> str:
        return self._caller[4]

    @property
    def partition(self) -> str:
        return self._caller[1]

    def stacks_in(self, region: str) -> CloudFormationStacks:
        return self.stacks if region == self.region else CloudFormationStacks(self._aws_in(region))

    def kind(
        self,
        type_name: str,
        owner: Owner = NOBODY,
        values: Values | None = None,
        *,
        physical_id: str | None = None,
        previous: Values | None = None,
    ) -> Kind:
        """A kind for one declaration. Without one, it serves for reading in bulk."""
        kind_class = kind_for(type_name)
        values = kind_class.spec.salvage({}) if values is None else values
        return kind_class(self._run(Request(REQUEST_ID, owner, values, physical_id, previous)))

    def afresh(self, kind: Kind) -> Kind:
        """The same request, begun now."""
        return type(kind)(self._run(kind.request))

    def _aws_in(self, region: str) -> Aws:
        return Aws(PatientSession(self._session, region, self.clock, self.sleep), self.sleep)

    def _run(self, request: Request) -> Run:
        now = self.clock()
        memo = Memo(started=now, deadline=now + working_time(request.values["timeout"]))
        return Run(request, memo, self.aws, self.stacks, self.clock)
