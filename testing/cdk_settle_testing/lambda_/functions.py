"""Runs Lambda handlers, enforces their timeouts, and authorizes or interrupts each API call that they make."""

from __future__ import annotations

import json
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from botocore.exceptions import ReadTimeoutError

from cdk_settle_testing.api.call import Call
from cdk_settle_testing.cloudwatch.metrics import Metrics
from cdk_settle_testing.core.clock import Clock
from cdk_settle_testing.core.scheduler import Process, Signal
from cdk_settle_testing.errors import Killed, UsageError
from cdk_settle_testing.iam.access import AccessControl
from cdk_settle_testing.lambda_.interruptions import CallInterrupter
from cdk_settle_testing.world_state import WorldState

Handler = Callable[[Any, Any], Any]
HandlerFactory = Callable[[Any, Any, Callable[[str, bytes], int]], Handler]
CodeLoader = Callable[["Function"], Handler]

ASYNC_RETRY_DELAYS = (60.0, 120.0)


@dataclass
class Function:
    name: str
    arn: str
    role_arn: str
    timeout: float
    log_group: str
    properties: dict[str, Any] = field(default_factory=dict)
    """These are the function's properties in its template."""
    package: bytes | None = field(default=None, repr=False)
    """This is the function's zip file. Only a world with `all_native_types` and `load_code` downloads it."""
    loaded_handler: Handler | None = None


@dataclass
class Invocation:
    function_arn: str
    event: Any
    asynchronous: bool
    started_at: float = 0.0
    duration: float = 0.0
    output: Any = None
    error: str | None = None
    """Step Functions sees this error name if the invocation failed."""
    cause: str = ""
    killed: bool = False
    handler_returned: Signal = field(default_factory=Signal, repr=False)
    """This signal fires when the handler has returned, which can be before its duration has passed on the clock."""
    ended: Signal = field(default_factory=Signal, repr=False)

    def fail(self, error: str, message: str, stack: list[str] | None = None) -> None:
        self.error = error
        self.cause = json.dumps({"errorMessage": message, "errorType": error, "stackTrace": stack or []})


class LambdaContext:
    """Lambda's context object, which also tracks how much time the invocation has used."""

    function_version = "$LATEST"

    def __init__(self, world: WorldState, function: Function) -> None:
        self.function = function
        self.function_name = function.name
        self.invoked_function_arn = function.arn
        self.log_group_name = function.log_group
        self.aws_request_id = world.new_uuid()
        self.log_stream_name = f"[$LATEST]{self.aws_request_id}"
        self.is_killed = False
        self._world = world
        self._started_at = world.now()
        self.seconds_ahead_of_clock = 0.0
        """The invocation has used this many seconds that the shared clock does not show yet, because other actions were
        due.
        """

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self.function.timeout - self.elapsed()) * 1000))

    def elapsed(self) -> float:
        return self._world.now() + self.seconds_ahead_of_clock - self._started_at

    def check_alive(self) -> None:
        # The check of sys.exception() stops calls from a `finally` block that runs after a test's hook raised Killed.
        if self.is_killed or isinstance(sys.exception(), Killed) or self.elapsed() >= self.function.timeout:
            raise Killed("timed out")

    def spend(self, seconds: float) -> None:
        """Use up time in this invocation, without moving the shared clock past any action that is due."""
        free = min(seconds, max(0.0, self._world.scheduler.next_due() - self._world.now()))
        self._world.cloud.clock.advance(free)
        self.seconds_ahead_of_clock += seconds - free

    def sleep(self, seconds: float) -> None:
        """Move the shared clock, so that resources can change state while the handler sleeps."""
        self.check_alive()
        left = self.function.timeout - self.elapsed()
        if seconds >= left:
            self.seconds_ahead_of_clock += left
            raise Killed("timed out")
        self._world.cloud.clock.advance(seconds)


class HandlerClock:
    """The clock that a handler reads, which includes the time that the running invocation has used."""

    def __init__(self, clock: Clock, functions: Functions) -> None:
        self._clock, self._functions = clock, functions

    def now(self) -> float:
        running = self._functions.running
        return self._clock.now() + (running.seconds_ahead_of_clock if running else 0.0)

    def sleep(self, seconds: float) -> None:
        if running := self._functions.running:
            running.sleep(seconds)
        else:
            self._clock.advance(seconds)

    advance = sleep


class Functions:
    def __init__(
        self,
        world: WorldState,
        access: AccessControl,
        metrics: Metrics,
        put_response: Callable[[str, bytes], int],
        make_handler: HandlerFactory | None,
        load_code: CodeLoader | None,
    ) -> None:
        self.deployed: dict[str, Function] = {}
        self.loaders: dict[str, CodeLoader] = {}
        """These loaders are chosen by a function's `Handler` property, and override the world's default loader."""
        self.retry_attempts: dict[str, int] = {}
        """This is the MaximumRetryAttempts of each function, by ARN, for asynchronous invocations."""
        self.invocations: list[Invocation] = []
        self.calls: list[Call] = []
        self.timeout_predicates: list[Callable[[Any], bool]] = []
        self.running: LambdaContext | None = None
        self.interrupter = CallInterrupter()
        self.clock = HandlerClock(world.cloud.clock, self)
        self._world, self._access, self._metrics, self._put_response = world, access, metrics, put_response
        self._make_handler = make_handler
        self._load_code = load_code
        self._not_emulated_error: UsageError | None = None
        world.cloud.before_call.insert(0, self._before_call)
        world.cloud.after_call.append(self._after_call)

    def invoke(self, arn: str, event: Any, *, asynchronous: bool = False) -> Invocation:
        """Start an invocation. It runs to its end even if the caller stops waiting."""
        invocation = Invocation(arn, json.loads(json.dumps(event)), asynchronous)
        self._world.scheduler.spawn(self._serve(invocation)).then(invocation.ended.fire)
        return invocation

    def deliver(self, arn: str, event: Any, delay: float = 0.0) -> Process[str | None]:
        """Invoke a function asynchronously, by default with two retries.

        Return the error if the last attempt failed.
        """
        for wait in (delay, *ASYNC_RETRY_DELAYS[: self.retry_attempts.get(arn)]):
            yield wait
            invocation = self.invoke(arn, event, asynchronous=True)
            yield invocation.ended
            if invocation.error is None or arn not in self.deployed:
                break
        return invocation.cause or None

    def _serve(self, invocation: Invocation) -> Process[None]:
        yield self._world.invoke_delay
        function = self.deployed.get(invocation.function_arn)
        if function is None:
            invocation.fail("Lambda.ResourceNotFoundException", f"Function not found: {invocation.function_arn}")
            invocation.handler_returned.fire()
            return
        self.invocations.append(invocation)
        invocation.started_at = self._world.now()
        context = self.running = LambdaContext(self._world, function)
        try:
            self._run(invocation, context)
        finally:
            self.running = None
        if self._not_emulated_error:
            not_emulated, self._not_emulated_error = self._not_emulated_error, None
            if not self._world.fails_instead_of_raising:
                raise not_emulated
            invocation.fail("NotEmulated", str(not_emulated))
        invocation.duration = min(context.elapsed(), function.timeout)
        invocation.handler_returned.fire()
        yield context.seconds_ahead_of_clock
        # The Errors metric has the time at which the function was invoked ("Types of metrics" in the Lambda guide).
        errors = float(invocation.error is not None)
        self._metrics.add("AWS/Lambda", "Errors", {"FunctionName": function.name}, invocation.started_at, errors)

    def _run(self, invocation: Invocation, context: LambdaContext) -> None:
        world, function = self._world, context.function
        try:
            if any(timeout_predicates(invocation.event) for timeout_predicates in self.timeout_predicates):
                context.seconds_ahead_of_clock = function.timeout
                raise Killed("timed out")
            if function.loaded_handler is None:
                function.loaded_handler = self._cold_start(function)
            try:
                output = function.loaded_handler(json.loads(json.dumps(invocation.event)), context)
            finally:
                context.check_alive()
        except Killed:
            function.loaded_handler, invocation.killed = None, True
            invocation.fail(world.kill_error, f"Task timed out after {function.timeout:.2f} seconds")
        except Exception as error:
            invocation.fail(type(error).__name__, str(error), traceback.format_tb(error.__traceback__))
        else:
            try:
                invocation.output = json.loads(json.dumps(output))
            except (TypeError, ValueError) as error:
                invocation.fail("Runtime.MarshalError", f"Unable to marshal response: {error}")

    def _cold_start(self, function: Function) -> Handler:
        if load := self.loaders.get(function.properties.get("Handler", ""), self._load_code):
            return load(function)
        assert self._make_handler
        return self._make_handler(self._world.cloud.session("handler"), self.clock, self.put)

    def _before_call(self, call: Call) -> None:
        if context := self.running:
            self._before_outbound_call(context, f"{call.service}:{call.operation}")
            self.calls.append(call)
            try:
                self._access.authorize_call(context.function.role_arn, call)
            except UsageError as error:
                # Kill the invocation, because a handler that catches Exception would hide that the call is not
                # emulated.
                self._not_emulated_error, context.is_killed = error, True
                raise Killed(str(error)) from error

    def _after_call(self, call: Call) -> None:
        if self.running and self._reply_is_lost(self.running):
            raise ReadTimeoutError(endpoint_url=f"{call.service}:{call.operation}")

    def put(self, url: str, body: bytes) -> int:
        """Send the running invocation's response to CloudFormation, and return the HTTP status."""
        context = self.running
        if context is None:
            raise UsageError("put() was called outside an invocation")
        self._before_outbound_call(context, "PUT")
        status = self._put_response(url, body)
        if self._reply_is_lost(context):
            raise ConnectionResetError("Connection reset by peer")
        return status

    def _before_outbound_call(self, context: LambdaContext, name: str) -> None:
        context.check_alive()
        context.spend(self._world.latency)
        context.check_alive()
        # The flag stays set if the interruption raises Killed, so that `finally` blocks cannot call AWS afterwards.
        context.is_killed = True
        self.interrupter.before(name)
        context.is_killed = False

    def _reply_is_lost(self, context: LambdaContext) -> bool:
        context.is_killed = True
        lost = self.interrupter.after()
        context.is_killed = False
        return lost
