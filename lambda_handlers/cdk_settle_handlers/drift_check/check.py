"""One check of a stack: as much of it as can be read in the time, and the repairs that are safe."""

from __future__ import annotations

import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from ..aws.errors import describe_error
from ..aws.retries import Deadline, OutOfTime
from ..deployed import drift, repair
from ..deployed.account import Account
from ..deployed.difference import Difference
from ..deployed.drift import Examined
from ..deployed.errors import CommandError
from ..deployed.stacks import NESTED_STACK, DeployedStack, StackBusy
from ..kinds import KINDS
from ..runtime.errors import TerminalError, TryLater
from .protocol import Settings

REPAIR_SECONDS = 180
"""How long a check waits for its repairs. AWS finishes a slower one, such as a resize, by itself."""
LONGEST_DEPLOY_HOURS = 48
"""A stack that is busy for longer is stuck, and must not go unchecked in silence."""


@dataclass(frozen=True)
class Checked:
    """One resource."""

    examined: Examined
    """As it is after any repair."""
    fixed: Sequence[Difference] = ()
    withheld: Mapping[str, str] = field(default_factory=dict)
    """Why a difference was not repaired, by its path."""
    remark: str = ""
    """Why its repair failed, or what else that did."""


@dataclass
class Result:
    resources: dict[str, Checked] = field(default_factory=dict)
    """By address."""
    gaps: dict[str, str] = field(default_factory=dict)
    """What could not be checked, with the reason."""
    is_deploying: bool = False

    @property
    def drifted(self) -> list[Checked]:
        """What differs during a deploy may be that deploy's doing."""
        return [] if self.is_deploying else [one for one in self.resources.values() if one.examined.findings]

    @property
    def repaired(self) -> list[Checked]:
        """A repair that has merely made way for a deploy is no news."""
        return [one for one in self.resources.values() if one.fixed or (one.remark and not self.is_deploying)]

    @property
    def drift_count(self) -> int | None:
        """None if this check cannot tell whether anything has drifted."""
        return len(self.drifted) or (None if self.is_deploying or self.gaps else 0)

    @property
    def is_news(self) -> bool:
        return bool(self.drifted or self.repaired or self.gaps)


class Check:
    def __init__(self, settings: Settings, session: Any, deadline: Deadline) -> None:
        self._settings, self._clock, self._deadline = settings, deadline.clock, deadline
        self._account = Account(session, deadline.clock, deadline.sleep, deadline=deadline.at)
        self._result = Result()
        self._stacks: list[DeployedStack] = []

    def run(self) -> Result:
        with self._noting_failure("the stack"):
            try:
                self._check()
            except StackBusy as busy:
                self._skip_for(busy.stack)
        return self._result

    def _skip_for(self, busy: DeployedStack) -> None:
        # A deploy may also be changing this function's permissions.
        self._result.is_deploying, self._result.gaps = True, {}
        hours = (self._clock() - busy.last_deploy.timestamp()) / 3600
        if hours > LONGEST_DEPLOY_HOURS and busy.status != "DELETE_IN_PROGRESS":
            self._result.gaps[f"stack {busy.name}"] = f"it is still {busy.status}, {hours:.0f} hours into a deploy"

    def _check(self) -> None:
        stack = DeployedStack.require(self._account, self._settings.stack_id)
        self._read(stack)
        if self._settings.fix:
            self._repair()
        for one in self._stacks:
            one.check_idle()

    def _read(self, stack: DeployedStack) -> None:
        stack.check_idle()
        self._stacks.append(stack)
        for resource in stack.resources.values():
            address = stack.prefix + resource.logical_id
            with self._noting_failure(address):
                if resource.type in KINDS:
                    self._result.resources[address] = Checked(drift.examine(self._account, stack.declaration(resource)))
                elif resource.type == NESTED_STACK and f"{address}/" in self._settings.nested:
                    self._read(DeployedStack.require(self._account, resource.physical_id, f"{address}/"))

    def _repair(self) -> None:
        resources = self._result.resources
        plans = {address: repair.Unattended(one.examined) for address, one in resources.items()}
        due = {address: plan for address, plan in plans.items() if plan.has_work}
        # The other half is for looking again.
        seconds = min(REPAIR_SECONDS, self._deadline.seconds_left / 2)
        remarks = repair.fix_unattended(self._account, list(due.values()), until=self._clock() + seconds)
        for address, plan in plans.items():
            resources[address] = replace(resources[address], withheld=plan.withheld, remark=remarks.get(address, ""))
            if address in due:
                with self._noting_failure(f"the repair of {address}"):
                    resources[address] = self._looked_at_again(resources[address])

    def _looked_at_again(self, before: Checked) -> Checked:
        now = drift.examine(self._account, before.examined.declaration)
        if now.live is None or now.live.is_deleting_or_deleted:
            return replace(before, examined=now)
        remaining = {one.path for one in now.differences}
        fixed = [one for one in before.examined.differences if one.path not in (*remaining, *before.withheld)]
        return replace(before, examined=now, fixed=fixed)

    @contextmanager
    def _noting_failure(self, what: str) -> Iterator[None]:
        try:
            yield
        except StackBusy:
            raise
        except Exception as error:
            self._result.gaps[what] = _reason(error)


def _reason(error: Exception) -> str:
    if isinstance(error, OutOfTime):
        return "the check ran out of time"
    if isinstance(error, CommandError | TerminalError | TryLater):
        return str(error)
    if isinstance(error, ClientError | BotoCoreError):
        return describe_error(error)
    # Its text is left out, since it could quote a secret.
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"{type(error).__name__} in {place.name}, line {place.lineno}. This is a fault in cdk-settle: please report it"
    )
