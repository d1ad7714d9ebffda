"""Deploys synthesized templates into a `Cloud`, in one thread and on a virtual clock.

A `DeploymentEmulator` emulates CloudFormation, Lambda, Step Functions, EventBridge Scheduler, CloudWatch and IAM::

    with Cloud() as cloud:
        emulator = DeploymentEmulator(cloud, make_handler)
        stack = emulator.stack("App")
        assert stack.deploy(template).ok
        assert stack.destroy().ok

`make_handler(session, clock, put)` returns the Lambda handler of every `Custom::Settle*` resource, and is called at
each cold start. `clock` has `now()` and `sleep(seconds)`. `put(url, body)` sends a response and returns the HTTP
status, or raises ConnectionResetError if the reply is lost. If `load_code(function)` is given instead, it returns the
handler of each function separately. `EmulatorState` lists the other settings.

Stacks
------
`stack.deploy(template)` creates or updates a stack, and returns a `StackOperationResult` after any rollback and
clean-up. Its options are:

=====================  ==============================================================================================
parameters={...}       The values of the template's parameters.
tags={...}             The stack's tags, which native resources and nested stacks inherit.
rollback=False         Stop at CREATE_FAILED or UPDATE_FAILED, once the pending requests have ended.
fail="LogicalId"       That resource fails, after the resources that it depends on are complete.
fail_after=seconds     Another resource (the one in `fail`, if given) fails that long after the start.
fail_last=True         Another resource fails when all the template's resources are complete.
cancel_after=seconds   Cancel the update after that long, unless it has reached its clean-up phase.
strict=False           Do not raise AssertionError for new entries in `emulator.violations`.
=====================  ==============================================================================================

`start_deploy`, `start_destroy` and `start_rollback` return at once, so that operations on several stacks can overlap,
and `emulator.wait_for_operation(result)` runs an operation to its end. `cloud.client("cloudformation")` offers the same
operations.

A stack operation does not wait for executions that outlive it, but `run_until_idle()` does. Schedules fire and alarms
are evaluated only while the emulator runs for another reason, such as `run_for`.

Faults
------
`interrupt_call(index, mode)` interrupts an API call or a response of the handler, in one of the `INTERRUPTION_MODES`.
The `interruption_points` of an uninterrupted run give the range of `index`. The lists `before_put` and `after_put` take
a `hook(request, body)` for each response, which may return an HTTP status or raise. Any hook may raise
`InvocationKilled`.

Violations
----------
A test fails if a handler's call is not allowed by its role's policies at that moment, or if CloudFormation would reject
a response. It also fails if a deploy ends a step, job, task, service or protected cluster that the stack did not create
itself, unless that happens inside `with emulator.expecting_lost_running_work("step", "job"):`.

Limits
------
An invocation runs from start to end without a pause, so the calls of two invocations never interleave. Its sleeps move
the shared clock, so invocations that back off do not compete. A native resource type that is not emulated becomes a
stub. A state, operator or call that is not emulated raises `EmulatorUsageError`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from cdk_settle_testing.cloud import Cloud
from cdk_settle_testing.cloudformation.api import CloudFormationApi
from cdk_settle_testing.cloudformation.authorization import cloudformation_iam_rules
from cdk_settle_testing.cloudformation.records import CustomResourceRequest, StackOperationResult
from cdk_settle_testing.cloudformation.stack import EmulatorWithStacks
from cdk_settle_testing.core.losses import LostRunningWork, LostRunningWorkType
from cdk_settle_testing.core.scheduler import Timer
from cdk_settle_testing.iam.access import USED_IAM_ACTIONS
from cdk_settle_testing.lambda_.functions import LambdaCodeLoader, LambdaHandlerFactory
from cdk_settle_testing.lambda_.interruptions import CallInterruption, CallInterruptionMode
from cdk_settle_testing.stepfunctions.execution import StateMachineExecution


class DeploymentEmulator(EmulatorWithStacks):
    """Deploys stacks into one cloud. A cloud can have only one emulator."""

    used_iam_actions = USED_IAM_ACTIONS

    def __init__(
        self,
        cloud: Cloud,
        make_handler: LambdaHandlerFactory | None = None,
        *,
        load_code: LambdaCodeLoader | None = None,
        placeholders: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(cloud, make_handler, load_code, uses_placeholders=placeholders, **settings)
        self._reported = self._losses_seen = 0
        self._expected_losses: tuple[LostRunningWorkType, ...] = ()
        self.cloudformation = CloudFormationApi(self)
        cloud.register_api_implementation("cloudformation", self.cloudformation)
        self.access.register_service_rules("cloudformation", cloudformation_iam_rules(self.find_stack))

        self.before_put, self.after_put = self.protocol.before_put, self.protocol.after_put
        self.denials = self.access.denials
        self.interruption_points = self.functions.interrupter.interruption_points
        self.invocations = self.functions.invocations
        self.executions = self.step_functions.executions

    def schedule_after(self, seconds_from_now: float, action: Callable[[], object]) -> Timer:
        return self.scheduler.call_after(seconds_from_now, action)

    def wait_for_operation(self, result: StackOperationResult, *, strict: bool = True) -> StackOperationResult:
        """Run until an operation from `start_deploy` or `start_destroy` has ended."""
        self.scheduler.run(result.ended)
        self._fail_test_on_new_violations(strict)
        return result

    def run_for(self, seconds: float, *, strict: bool = True) -> None:
        self.scheduler.run(self.scheduler.first_signal_or_timeout(timeout=seconds))
        self._fail_test_on_new_violations(strict)

    def run_until_idle(self, *, strict: bool = True) -> None:
        self.scheduler.run()
        self._fail_test_on_new_violations(strict)

    @contextmanager
    def expecting_lost_running_work(self, *kinds: LostRunningWorkType) -> Iterator[list[LostRunningWork]]:
        """Expect a deploy in the `with` block to end running work or a protected cluster of each of these types.

        The yielded list holds the lost resources afterwards.
        """
        self.assert_no_violations()
        first, lost = self._losses_seen, list[LostRunningWork]()
        self._expected_losses = kinds
        try:
            yield lost
            self.assert_no_violations()
        finally:
            self._expected_losses = ()
        lost += (one for one in self.cloud.lost_running_work()[first:] if not one.is_stack_owned)
        if kept := set(kinds) - {one.kind for one in lost}:
            raise AssertionError(f"No {' and no '.join(sorted(kept))} was lost, though the test expects that")

    def assert_no_violations(self) -> None:
        """Raise AssertionError if there are violations that have not been reported yet."""
        self._fail_test_on_new_violations(strict=True)

    def running_executions(self) -> list[StateMachineExecution]:
        return [execution for execution in self.executions if execution.status == "RUNNING"]

    @property
    def requests(self) -> list[CustomResourceRequest]:
        return list(self.protocol.requests.values())

    @property
    def event_timeline(self) -> list[str]:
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

    def interrupt_call(self, index: int, mode: CallInterruptionMode) -> CallInterruption:
        """Interrupt the handler's API call or response with this index. The next call has the index 0."""
        return self.functions.interrupter.plan_interruption(index, mode)

    def kill_every_invocation(self, predicate: Callable[[Any], bool] = lambda event: True) -> Callable[[], None]:
        """Make each Lambda invocation whose event matches time out without running.

        Call the returned function to let the invocations run again.
        """
        self.functions.timeout_predicates.append(predicate)
        return lambda: self.functions.timeout_predicates.remove(predicate)

    def fail_response_uploads(self, status: int, times: int = 1) -> None:
        """Make the next responses to CloudFormation fail with this HTTP status, without delivering them."""
        statuses = iter([status] * times)
        self.before_put.append(lambda request, body: next(statuses, None))

    def _fail_test_on_new_violations(self, strict: bool) -> None:
        losses = self.cloud.lost_running_work()[self._losses_seen :]
        self._losses_seen += len(losses)
        self.violations += [
            f"Lost {one}" for one in losses if not (one.is_stack_owned or one.kind in self._expected_losses)
        ]
        fresh, self._reported = self.violations[self._reported :], len(self.violations)
        if strict and fresh:
            raise AssertionError("\n".join([*fresh, "", "The last events:", *self.event_timeline[-30:]]))
