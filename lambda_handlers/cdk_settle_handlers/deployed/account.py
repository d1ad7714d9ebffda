"""One Region of one AWS account, as the runtime needs it."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from ..aws.client import Aws
from ..cloudformation.stacks import CloudFormationStacks
from ..kinds import KINDS
from ..model.resource import ResourceModel
from ..model.timeouts import working_time
from ..model.types import Values
from ..runtime.checkpoint import Checkpoint, Schedule
from ..runtime.manager import AnyManager
from ..runtime.ownership import Owner
from ..runtime.run import Request, Run
from .patience import PatientSession

REQUEST_ID = "cdk-settle-command"
"""No resource was ever made under this id, so the runtime finds nothing to undo when a command fails."""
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

    def manager(
        self,
        type_name: str,
        owner: Owner = NOBODY,
        values: Values | None = None,
        *,
        physical_id: str | None = None,
        previous: Values | None = None,
        retains_replaced: bool = False,
    ) -> AnyManager:
        """A manager for one declaration. Without one, it serves for reading in bulk."""
        manager_class = KINDS[type_name].manager
        model = manager_class.model
        desired, before = model.of(values or {}), model.of(previous) if previous else None
        request = Request(REQUEST_ID, owner, desired, physical_id, before, retains_replaced=retains_replaced)
        return manager_class(self._run(request))

    def afresh(self, manager: AnyManager) -> AnyManager:
        """The same request, begun now."""
        return type(manager)(self._run(manager.request))

    def _aws_in(self, region: str) -> Aws:
        return Aws(PatientSession(self._session, region, self.clock, self.sleep), self.sleep)

    def _run(self, request: Request[ResourceModel]) -> Run[ResourceModel]:
        now = self.clock()
        checkpoint = Checkpoint(Schedule(started=now, deadline=now + working_time(request.desired.timeout)))
        # What a stack holds is read afresh for each request.
        return Run(request, checkpoint, self.aws, CloudFormationStacks(self.aws), self.clock)
