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

`WorldState` lists the settings.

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
Each call of a handler is checked against the policies of its role at that moment (see `iam/rules.py`).
`granted_actions(template) - world.used_actions` is what no test in this process has needed.

Limits
------
An invocation runs in one piece, so two never interleave call by call. Its latency delays nothing else, but its sleeps
move the shared clock, so invocations that back off do not compete. Native types outside `resource_types/` are records.
A state, operator or call that is not modelled raises `UsageError`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from cdk_settle_testing.cloud import Cloud
from cdk_settle_testing.cloudformation.api import CloudFormationApi
from cdk_settle_testing.cloudformation.authorization import authorization
from cdk_settle_testing.cloudformation.records import Request, Result
from cdk_settle_testing.cloudformation.stack import WorldWithStacks
from cdk_settle_testing.core.losses import Loss, LossKind
from cdk_settle_testing.core.scheduler import Timer
from cdk_settle_testing.iam.access import USED_ACTIONS
from cdk_settle_testing.lambda_.functions import CodeLoader, HandlerFactory
from cdk_settle_testing.lambda_.sabotage import Mode, Sabotage
from cdk_settle_testing.stepfunctions.execution import Execution


class World(WorldWithStacks):
    """Deploys stacks into one cloud. A cloud can have only one world."""

    used_actions = USED_ACTIONS

    def __init__(
        self,
        cloud: Cloud,
        make_handler: HandlerFactory | None = None,
        *,
        load_code: CodeLoader | None = None,
        placeholders: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(cloud, make_handler, load_code, uses_placeholders=placeholders, **settings)
        self._reported = self._losses_seen = 0
        self._expected_losses: tuple[LossKind, ...] = ()
        self.cloudformation = CloudFormationApi(self)
        cloud.register_service("cloudformation", self.cloudformation)
        self.access.register("cloudformation", authorization(self.find_stack))

        self.before_put, self.after_put = self.protocol.before_put, self.protocol.after_put
        self.denials = self.access.denials
        self.points = self.functions.saboteur.points
        self.invocations = self.functions.invocations
        self.executions = self.step_functions.executions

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
        """Expect a loss of each of these kinds inside the `with` block.

        The yielded list holds the losses afterwards.
        """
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
        """Raise AssertionError if there are violations that have not been reported yet."""
        self._report(strict=True)

    def running_executions(self) -> list[Execution]:
        return [execution for execution in self.executions if execution.status == "RUNNING"]

    @property
    def requests(self) -> list[Request]:
        return list(self.protocol.requests.values())

    @property
    def log(self) -> list[str]:
        """Return a timeline of the requests, calls and errors so far, to print when a test fails."""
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
        """Interrupt the handler's API call or response with this index. The next call has the index 0."""
        return self.functions.saboteur.plan(index, mode)

    def kill_every_invocation(self, predicate: Callable[[Any], bool] = lambda event: True) -> Callable[[], None]:
        """Make each Lambda invocation whose event matches time out without running, until the returned function is
        called.
        """
        self.functions.doomed.append(predicate)
        return lambda: self.functions.doomed.remove(predicate)

    def fail_puts(self, status: int, times: int = 1) -> None:
        """Make the next responses to CloudFormation fail with this HTTP status, without delivering them."""
        statuses = iter([status] * times)
        self.before_put.append(lambda request, body: next(statuses, None))

    def _report(self, strict: bool) -> None:
        losses = self.cloud.losses()[self._losses_seen :]
        self._losses_seen += len(losses)
        self.violations += [f"Lost {one}" for one in losses if not (one.is_own or one.kind in self._expected_losses)]
        fresh, self._reported = self.violations[self._reported :], len(self.violations)
        if strict and fresh:
            raise AssertionError("\n".join([*fresh, "", "The last events:", *self.log[-30:]]))
