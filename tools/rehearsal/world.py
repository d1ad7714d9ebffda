"""The rehearsal as a whole: its settings, its parts, and what a test asks of it."""

import random
import uuid
from collections.abc import Callable
from typing import Any, Literal

from rehearsal.cloudformation.api import CloudFormationApi
from rehearsal.cloudformation.protocol import Protocol, PutHook
from rehearsal.cloudformation.records import Request, Result
from rehearsal.cloudformation.stack import Stack
from rehearsal.faults import Mode, Sabotage, Saboteur
from rehearsal.functions import Functions, HandlerFactory
from rehearsal.iam.access import USED_ACTIONS, Access, Denial
from rehearsal.iam.grants import CUSTOM_PREFIX
from rehearsal.scheduler import Scheduler, Timer
from rehearsal.states.api import StepFunctionsApi
from rehearsal.states.execution import Execution
from strict_cloud import StrictCloud


class Rehearsal:
    """One to a cloud. Each setting is also an attribute that a test may change at any time."""

    used_actions = USED_ACTIONS

    def __init__(
        self,
        cloud: StrictCloud,
        make_handler: HandlerFactory,
        *,
        seed: int = 0,
        latency: float = 0.05,
        invoke_delay: float = 0.05,
        native_seconds: float = 1.0,
        policy_lag: float = 0.0,
        listing_lag: float = 0.0,
        allow_denials: bool = False,
        deliver_twice: bool = False,
        duplicate_delay: float = 0.0,
        kill_error: Literal["Lambda.Unknown", "Sandbox.Timedout"] = "Sandbox.Timedout",
        update_after_replacement: Literal["old", "new"] | None = None,
    ) -> None:
        self.cloud = cloud
        self.region: str = cloud.region
        self.account: str = cloud.account
        self.partition: str = cloud.partition
        self.random = random.Random(f"rehearsal {seed}")

        self.latency = latency
        self.invoke_delay = invoke_delay
        self.native_seconds = native_seconds
        self.policy_lag = policy_lag
        self.listing_lag = listing_lag
        self.allow_denials = allow_denials
        self.deliver_twice = deliver_twice
        self.duplicate_delay = duplicate_delay
        self.kill_error = kill_error
        self.update_after_replacement = update_after_replacement
        self.service_linked_roles: set[str] = set()
        self.before_put: list[PutHook] = []
        self.after_put: list[PutHook] = []

        self.violations: list[str] = []
        self.denials: list[Denial] = []
        self.stacks: dict[str, Stack] = {}
        self.deleted_stacks: dict[str, str] = {}
        self._reported = 0

        self.scheduler = Scheduler(cloud.clock)
        self.saboteur = Saboteur()
        self.access = Access(self)
        self.protocol = Protocol(self)
        self.functions = Functions(self, make_handler)
        self.step_functions = StepFunctionsApi(self)
        self.cloudformation = CloudFormationApi(self)
        cloud.register_service("stepfunctions", self.step_functions)
        cloud.register_service("cloudformation", self.cloudformation)

        self.points = self.saboteur.points
        self.invocations = self.functions.invocations
        self.executions = self.step_functions.executions

    def stack(self, name: str) -> Stack:
        if name not in self.stacks:
            self.stacks[name] = Stack(self, name)
        return self.stacks[name]

    def at(self, seconds_from_now: float, action: Callable[[], object]) -> Timer:
        return self.scheduler.after(seconds_from_now, action)

    def wait(self, result: Result, *, strict: bool = True) -> Result:
        """Run until an operation from `start_deploy` or `start_destroy` has ended."""
        self.scheduler.run(result.ended)
        self._report(strict)
        return result

    def run_for(self, seconds: float, *, strict: bool = True) -> None:
        self.scheduler.run(self.scheduler.first(timeout=seconds))
        self._report(strict)

    def run_until_idle(self, *, strict: bool = True) -> None:
        self.scheduler.run()
        self._report(strict)

    def running_executions(self) -> list[Execution]:
        return [execution for execution in self.executions if execution.status == "RUNNING"]

    @property
    def requests(self) -> list[Request]:
        return list(self.protocol.requests.values())

    @property
    def log(self) -> list[str]:
        """What happened, in order, for reading when a test fails."""
        entries = [(request.sent_at, f"{request.type} {request.logical_id}") for request in self.requests]
        entries += [
            (request.answered_at, f"{request.type} {request.logical_id} answered {request.response}")
            for request in self.requests
            if request.answered_at is not None
        ]
        entries += [(c.time, f"  {c.service}:{c.operation} {c.error or ''}") for c in self.functions.calls]
        entries += [(i.started_at + i.duration, f"  {i.error}: {i.cause}") for i in self.invocations if i.error]
        entries += [(e.stopped_at, f"  {e!r}") for e in self.executions if e.stopped_at is not None]
        entries.sort(key=lambda entry: entry[0])
        return [f"{time - entries[0][0]:8.2f} {text.rstrip()}" for time, text in entries]

    def sabotage(self, index: int, mode: Mode) -> Sabotage:
        """Strike the handler's call or PUT with this index, counted from 0 and from now."""
        return self.saboteur.plan(index, mode)

    def kill_every_invocation(self, predicate: Callable[[Any], bool] = lambda event: True) -> Callable[[], None]:
        """Invocations whose event matches do nothing and time out, until the returned function is called."""
        self.functions.doomed.append(predicate)
        return lambda: self.functions.doomed.remove(predicate)

    def fail_puts(self, status: int, times: int = 1) -> None:
        """Answer the next PUTs with this HTTP status, and do not deliver them."""
        statuses = iter([status] * times)
        self.before_put.append(lambda request, body: next(statuses, None))

    def now(self) -> float:
        return self.cloud.clock.now()

    def arn(self, service: str, resource: str) -> str:
        return f"arn:{self.partition}:{service}:{'' if service == 'iam' else self.region}:{self.account}:{resource}"

    def new_uuid(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def is_custom(self, resource_type: str) -> bool:
        return resource_type.startswith(CUSTOM_PREFIX)

    def _report(self, strict: bool) -> None:
        fresh, self._reported = self.violations[self._reported :], len(self.violations)
        if strict and fresh:
            raise AssertionError("\n".join([*fresh, "", "The last events:", *self.log[-30:]]))
