"""Runs the real handler in its synthesized state machine, against the test cloud on a virtual clock."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from cdk_settle_handlers.cloudformation.executions import StateMachineExecutions
from cdk_settle_handlers.cloudformation.handler import ProviderLambdaHandler
from cdk_settle_handlers.cloudformation.responder import HttpPutFunction
from cdk_settle_handlers.runtime import pacing
from cdk_settle_testing import Cloud, DeploymentEmulator, StackOperationResult, Timings

LATENCY = 0.05
"""Each AWS call, Lambda invocation and response to CloudFormation takes this many seconds."""


@contextmanager
def emulated(
    timings: Timings | None = None, *, seed: int = 0, contended: bool = False, paced: bool = True
) -> Iterator[DeploymentEmulator]:
    """Yield a new emulated account that runs the provider's handler.

    The emulator runs one invocation at a time, so rate limits refill while an invocation sleeps before a retry. With
    `contended`, that sleep does not advance the shared clock, which throttles more calls than AWS would.
    """

    def sleep_without_refill(seconds: float) -> None:
        assert world.functions.running
        world.functions.running.spend_invocation_time(seconds)

    def make_handler(session: Any, clock: Any, put: HttpPutFunction) -> Any:
        return ProviderLambdaHandler(session, clock.now, sleep_without_refill if contended else clock.sleep, put)

    random.seed(seed)  # The handler draws its jitter from the global generator.
    with Cloud(seed, timings=timings) as cloud, ExitStack() as patches:
        if not paced:
            patches.enter_context(_pacing_turned_off())
        world = DeploymentEmulator(cloud, make_handler, seed=seed, api_latency_seconds=LATENCY, invoke_delay=LATENCY)
        yield world


@contextmanager
def _pacing_turned_off() -> Iterator[None]:
    """Make each request ignore the other requests, and retry throttled calls as the SDK standard retry mode does."""
    with (
        patch.object(StateMachineExecutions, "count_running", lambda _: (0, 1)),
        patch.object(pacing, "ends_step_when_throttled", lambda _: False),
    ):
        yield


def succeeded(result: StackOperationResult) -> StackOperationResult:
    if not result.ok:
        raise RuntimeError(f"nothing can be measured, since the stack is {result.status}: {result.reason}")
    return result
