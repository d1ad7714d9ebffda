"""Deploys a synthesized template against the test cloud, in one thread and in virtual time.

It stands in for CloudFormation, Lambda, Step Functions, Scheduler, CloudWatch and IAM's evaluation of policies::

    with Cloud() as cloud:
        world = World(cloud, make_handler)
        stack = world.stack("App")
        assert stack.deploy(template).ok
        assert stack.destroy().ok

`make_handler(session, clock, put)` returns the Lambda handler of every `Custom::Settle*` resource, and is called at
each cold start. `clock` has `now()` and `sleep(seconds)`. `put(url, body)` sends a response and returns the HTTP
status; it raises ConnectionResetError when the reply is lost. With `load_code(function)` in its place, each function
gets a handler of its own, and provides whichever custom resources name it. `world.functions.loaders` takes such a
function for one value of the `Handler` property.

Stacks
------
`stack.deploy(template)` creates or updates, and returns a `Result` after any rollback and clean-up. Options:

=====================  ==============================================================================================
parameters={...}       Values of template parameters.
tags={...}             The stack's tags, which native resources and nested stacks inherit.
rollback=False         Stop at CREATE_FAILED or UPDATE_FAILED, once what is pending has ended.
fail="LogicalId"       That resource fails when its turn comes, after what it depends on.
fail_after=seconds     A sibling (the one in `fail`, if given) fails that long after the start.
fail_last=True         A sibling fails when everything else is complete.
cancel_after=seconds   CancelUpdateStack, unless the update has reached its clean-up by then.
strict=False           Do not raise AssertionError for new `world.violations`.
=====================  ==============================================================================================

`stack.destroy(retain=[...])` deletes it; the next deploy has a new `stack_id`, as has one after ROLLBACK_COMPLETE.
`start_deploy` and `start_destroy` return at once, for `world.wait(result)`, so that stacks can overlap. So does
`start_rollback(skip=[...])`, which takes up a stack at CREATE_FAILED, UPDATE_FAILED or UPDATE_ROLLBACK_FAILED.
The same operations, change sets and events are behind `cloud.client("cloudformation")`.
Look at `stack.status`, `.resources`, `.outputs`, `.physical_id(id)`, `.attributes(id)` and `.metadata(id)`.

A `Result` has `status`, `ok`, `reason`, `failures`, `duration`, `requests`, `abandoned`, `retained`, `calls`, `writes`
and `points`. A `Request` has `event`, `response`, `type`, `logical_id`, `status`, `sent_at`, `answered_at`,
`deliveries`, `cancelled` and `rejection`.

The world
---------
`at(seconds, fn)`, `run_for(seconds)`, `run_until_idle()`, `running_executions()`, `executions` (each with `input`,
`history` and `transitions`), `invocations`, `requests`, `violations`, `denials` and `log`, a readable timeline.
An operation does not wait for executions or duplicates that outlive it; `run_until_idle()` does.
Schedules fire and alarms are evaluated while the world runs for another reason, such as `run_for`.

Settings, as keywords of `World` or as attributes:

========================  ===========================================================================================
every_type                Make every type in `resource_types/` through its API, and read Parameter Store for templates.
                          Without it only what handlers look at is made, which is quicker. Set it before any deploy.
placeholders              (Keyword only.) Stand in for what a template needs and the account lacks, instead of failing.
latency                   Seconds that each call and PUT costs.
invoke_delay              Seconds until an invocation starts. Stopping its execution meanwhile does not prevent it.
native_seconds            Seconds that a native resource takes.
deliver_twice             Each event arrives again, `duplicate_delay` seconds later.
kill_error                What Step Functions calls a killed invocation: Sandbox.Timedout or Lambda.Unknown.
listing_lag               Seconds until ListExecutions shows a new execution.
policy_lag                Seconds for which a new permission is still denied. Such denials are not violations.
allow_denials             No denial is a violation.
rollback_updates          The id, "new" or "old", that gets an Update if the rollback of a replacement sends one.
service_linked_roles      (Attribute only.) Services, such as "ecs.amazonaws.com", whose role the account has.
event_time                (Attribute only.) The clock that stamps stack events and change sets.
outlives_crashes          (Attribute only.) What is not modelled fails its resource or invocation instead of raising.
========================  ===========================================================================================

Faults
------
`sabotage(index, mode)` strikes one call or PUT, with a mode from `MODES`; `len(result.points)` of an undisturbed run is
the range of `index`, and `.fired` on the returned object says whether it struck. `kill_every_invocation(predicate)`
takes a test of the event. `fail_puts(status, times)` refuses responses. The lists `before_put` and `after_put` take
`hook(request, body)`, which may return a status or raise. These hooks and the cloud's may raise `Killed`.

Lost work
---------
A step, job, task, service or protected cluster that a deploy ends is a violation, unless the stack had made it itself.
A test that means to lose some says so: `with world.losing("step", "job"):` fails unless each of those kinds is lost.

Least privilege
---------------
Each call of a handler is checked against the policies of its role at that moment (`iam/needs.py` has the table).
`granted_actions(template) - world.used_actions` is what no test in this process has needed.

Limits
------
An invocation runs in one piece, so two never interleave call by call. Its latency delays nothing else, but its sleeps
move the shared clock, so invocations that back off do not compete. Native types outside `resource_types/` are records.
A state, operator or call that is not modelled raises `UsageError`.
"""

import random
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from cdk_settle_testing import Cloud
from cdk_settle_testing.cloudformation import resource_types
from cdk_settle_testing.cloudformation.api import CloudFormationApi
from cdk_settle_testing.cloudformation.protocol import Protocol, PutHook
from cdk_settle_testing.cloudformation.records import Request, Result
from cdk_settle_testing.cloudformation.stack import Stack
from cdk_settle_testing.cloudwatch.api import CloudWatchApi
from cdk_settle_testing.core.losses import Loss, LossKind
from cdk_settle_testing.core.scheduler import Scheduler, Timer
from cdk_settle_testing.eventbridge_scheduler.api import SchedulerApi
from cdk_settle_testing.iam.access import USED_ACTIONS, Access, Denial
from cdk_settle_testing.iam.grants import CUSTOM_PREFIX
from cdk_settle_testing.lambda_.api import LambdaApi
from cdk_settle_testing.lambda_.functions import CodeLoader, Functions, HandlerFactory
from cdk_settle_testing.lambda_.sabotage import Mode, Sabotage, Saboteur
from cdk_settle_testing.placeholders.ledger import Placeholders
from cdk_settle_testing.stepfunctions.api import StepFunctionsApi
from cdk_settle_testing.stepfunctions.execution import Execution


class World:
    """One to a cloud. Each setting is also an attribute that a test may change at any time."""

    used_actions = USED_ACTIONS

    def __init__(
        self,
        cloud: Cloud,
        make_handler: HandlerFactory | None = None,
        *,
        load_code: CodeLoader | None = None,
        every_type: bool = False,
        placeholders: bool = False,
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
        rollback_updates: Literal["new", "old"] = "new",
    ) -> None:
        if (make_handler is None) == (load_code is None):
            raise ValueError("give either make_handler or load_code")
        self.cloud = cloud
        self.region: str = cloud.region
        self.account: str = cloud.account
        self.partition: str = cloud.partition
        self.random = random.Random(f"world {seed}")

        self.every_type = every_type
        self.latency = latency
        self.invoke_delay = invoke_delay
        self.native_seconds = native_seconds
        self.policy_lag = policy_lag
        self.listing_lag = listing_lag
        self.allow_denials = allow_denials
        self.deliver_twice = deliver_twice
        self.duplicate_delay = duplicate_delay
        self.kill_error = kill_error
        self.rollback_updates = rollback_updates
        self.service_linked_roles: set[str] = set()
        self.event_time: Callable[[], float] = self.now
        self.outlives_crashes = False
        self.before_put: list[PutHook] = []
        self.after_put: list[PutHook] = []

        self.violations: list[str] = []
        self.denials: list[Denial] = []
        self.stacks: dict[str, Stack] = {}
        self.peers: list[World] = []
        """The worlds of other accounts and Regions, whose outputs a template may read."""
        self.deleted_stacks: dict[str, Stack] = {}
        self._reported = self._losses_seen = 0
        self._expected_losses: tuple[LossKind, ...] = ()
        self.runs_any_code = load_code is not None

        self.scheduler = Scheduler(cloud.clock)
        self.saboteur = Saboteur()
        self.access = Access(self)
        cloud.check_service_roles_with(self.access.first_denied)
        self.placeholders = Placeholders(self) if placeholders else None
        self.protocol = Protocol(self)
        self.functions = Functions(self, make_handler, load_code)
        self.step_functions = StepFunctionsApi(self)
        self.cloudformation = CloudFormationApi(self)
        self.cloudwatch = CloudWatchApi(self)
        cloud.register_service("cloudwatch", self.cloudwatch)
        cloud.register_service("scheduler", SchedulerApi(self))
        cloud.register_service("stepfunctions", self.step_functions)
        cloud.register_service("cloudformation", self.cloudformation)
        cloud.register_service("lambda", LambdaApi(self.functions))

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

    @contextmanager
    def losing(self, *kinds: LossKind) -> Iterator[list[Loss]]:
        """Yields a list, which afterwards holds what was lost inside."""
        self.check()
        first, lost = self._losses_seen, list[Loss]()
        self._expected_losses = kinds
        try:
            yield lost
            self.check()
        finally:
            self._expected_losses = ()
        lost += (one for one in self.cloud.losses()[first:] if not one.is_own)
        if kept := set(kinds) - {one.kind for one in lost}:
            raise AssertionError(f"No {' and no '.join(sorted(kept))} was lost, though the test expects that")

    def check(self) -> None:
        """Raise AssertionError for the violations that are new."""
        self._report(strict=True)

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
        """Whether a function provides the type. `make_handler` stands for one provider only."""
        if not self.runs_any_code:
            return resource_type.startswith(CUSTOM_PREFIX)
        custom = resource_type.startswith(("Custom::", "AWS::CloudFormation::CustomResource"))
        return custom and resource_type not in resource_types.ON_REQUEST

    def _report(self, strict: bool) -> None:
        losses = self.cloud.losses()[self._losses_seen :]
        self._losses_seen += len(losses)
        self.violations += [f"Lost {one}" for one in losses if not (one.is_own or one.kind in self._expected_losses)]
        fresh, self._reported = self.violations[self._reported :], len(self.violations)
        if strict and fresh:
            raise AssertionError("\n".join([*fresh, "", "The last events:", *self.log[-30:]]))
