"""Checks a stack for drift within the function's time limit, and makes the repairs that are safe."""

from __future__ import annotations

import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from ..aws.errors import describe_error
from ..aws.retries import Deadline, DeadlineTooCloseError
from ..deployed import automatic_repair, drift
from ..deployed.account import Account
from ..deployed.difference import PropertyDifference
from ..deployed.errors import CommandError
from ..deployed.findings import ResourceDrift
from ..deployed.stacks import NESTED_STACK_RESOURCE_TYPE, DeployedStack, StackBusy
from ..kinds import KINDS
from ..runtime.errors import TerminalError, TryLater
from .protocol import DriftCheckSettings

MAX_DRIFT_REPAIR_SECONDS = 180
"""How long a check waits for its repairs. AWS finishes a slower one, such as a resize, by itself."""
MAX_DEPLOY_HOURS = 48
"""A deploy that lasts longer than this is taken to be stuck, and is reported."""


@dataclass(frozen=True)
class ResourceDriftResult:
    """The result of checking one resource."""

    drift: ResourceDrift
    """The resource's drift after any repair."""
    fixed_differences: Sequence[PropertyDifference] = ()
    unrepaired_reason_by_path: Mapping[str, str] = field(default_factory=dict)
    """Why a difference was not repaired, by its path."""
    repair_message: str = ""
    """The error or the notice from the resource's repair."""


@dataclass
class DriftCheckResult:
    resources: dict[str, ResourceDriftResult] = field(default_factory=dict)
    """The drift result of each resource, by its path of logical ids."""
    unchecked_reason_by_part: dict[str, str] = field(default_factory=dict)
    """The reason why each unchecked stack or resource could not be checked for drift."""
    is_deploying: bool = False

    @property
    def drifted_resources(self) -> list[ResourceDriftResult]:
        """During a deploy nothing counts as drift, since the deploy may have caused the difference."""
        return [] if self.is_deploying else [one for one in self.resources.values() if one.drift.findings]

    @property
    def repaired_resources(self) -> list[ResourceDriftResult]:
        """The resources with a repair to report, leaving out repairs that stopped only because a deploy started."""
        return [
            one
            for one in self.resources.values()
            if one.fixed_differences or (one.repair_message and not self.is_deploying)
        ]

    @property
    def drift_count(self) -> int | None:
        """The number of drifted resources, or None if the check cannot tell whether there are any."""
        return len(self.drifted_resources) or (None if self.is_deploying or self.unchecked_reason_by_part else 0)

    @property
    def needs_notification(self) -> bool:
        return bool(self.drifted_resources or self.repaired_resources or self.unchecked_reason_by_part)


class StackDriftChecker:
    def __init__(self, settings: DriftCheckSettings, session: Any, deadline: Deadline) -> None:
        self._settings, self._clock, self._deadline = settings, deadline.clock, deadline
        self._account = Account(session, deadline.clock, deadline.sleep, deadline=deadline.at)
        self._result = DriftCheckResult()
        self._stacks: list[DeployedStack] = []

    def run(self) -> DriftCheckResult:
        with self._recording_errors("the stack"):
            try:
                self._check_and_repair()
            except StackBusy as busy:
                self._skip_during_deploy(busy.stack)
        return self._result

    def _skip_during_deploy(self, busy: DeployedStack) -> None:
        # Errors are dropped, since the deploy may be changing this function's permissions.
        self._result.is_deploying, self._result.unchecked_reason_by_part = True, {}
        hours = (self._clock() - busy.last_deploy_time.timestamp()) / 3600
        if hours > MAX_DEPLOY_HOURS and busy.status != "DELETE_IN_PROGRESS":
            self._result.unchecked_reason_by_part[f"stack {busy.name}"] = (
                f"it is still {busy.status}, {hours:.0f} hours into a deploy"
            )

    def _check_and_repair(self) -> None:
        stack = DeployedStack.require(self._account, self._settings.stack_id)
        self._check_stack_for_drift(stack)
        if self._settings.fix:
            self._repair()
        for one in self._stacks:
            one.check_idle()

    def _check_stack_for_drift(self, stack: DeployedStack) -> None:
        stack.check_idle()
        self._stacks.append(stack)
        for resource in stack.resources.values():
            address = stack.prefix + resource.logical_id
            with self._recording_errors(address):
                if resource.type in KINDS:
                    self._result.resources[address] = ResourceDriftResult(
                        drift.detect_resource_drift(self._account, stack.read_declaration(resource))
                    )
                elif resource.type == NESTED_STACK_RESOURCE_TYPE and f"{address}/" in self._settings.nested_stack_paths:
                    self._check_stack_for_drift(
                        DeployedStack.require(self._account, resource.physical_id, f"{address}/")
                    )

    def _repair(self) -> None:
        resources = self._result.resources
        plans = {address: automatic_repair.AutomaticDriftRepair(one.drift) for address, one in resources.items()}
        due = {address: plan for address, plan in plans.items() if plan.has_repairable_drift}
        # Half of the remaining time is kept for checking the resources again.
        seconds = min(MAX_DRIFT_REPAIR_SECONDS, self._deadline.seconds_left / 2)
        remarks = automatic_repair.run_automatic_repairs(
            self._account, list(due.values()), until=self._clock() + seconds
        )
        for address, plan in plans.items():
            resources[address] = replace(
                resources[address],
                unrepaired_reason_by_path=plan.unrepaired_reason_by_path,
                repair_message=remarks.get(address, ""),
            )
            if address in due:
                with self._recording_errors(f"the repair of {address}"):
                    resources[address] = self._check_after_repair(resources[address])

    def _check_after_repair(self, before: ResourceDriftResult) -> ResourceDriftResult:
        now = drift.detect_resource_drift(self._account, before.drift.declaration)
        if now.live is None or now.live.is_deleting_or_deleted:
            return replace(before, drift=now)
        remaining = {one.path for one in now.differences}
        fixed = [
            one for one in before.drift.differences if one.path not in (*remaining, *before.unrepaired_reason_by_path)
        ]
        return replace(before, drift=now, fixed_differences=fixed)

    @contextmanager
    def _recording_errors(self, what: str) -> Iterator[None]:
        try:
            yield
        except StackBusy:
            raise
        except Exception as error:
            self._result.unchecked_reason_by_part[what] = _error_message(error)


def _error_message(error: Exception) -> str:
    if isinstance(error, DeadlineTooCloseError):
        return "the check ran out of time"
    if isinstance(error, CommandError | TerminalError | TryLater):
        return str(error)
    if isinstance(error, ClientError | BotoCoreError):
        return describe_error(error)
    # The exception's message is left out, since it could quote a secret.
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"{type(error).__name__} in {place.name}, line {place.lineno}. This is a fault in cdk-settle: please report it"
    )
