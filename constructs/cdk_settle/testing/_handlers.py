"""Runs the provider's and the DriftCheck's handlers in the test cloud, with its clients and its clock."""

from __future__ import annotations

from typing import Any

from cdk_settle_handlers.cloudformation import protocol as provider_protocol
from cdk_settle_handlers.cloudformation.handler import ProviderLambdaHandler as ProviderHandler
from cdk_settle_handlers.cloudformation.responder import HttpPutFunction
from cdk_settle_handlers.drift_check import protocol as check_protocol
from cdk_settle_handlers.drift_check.handler import DriftCheckLambdaHandler as CheckHandler
from cdk_settle_testing.cloud import Cloud
from cdk_settle_testing.emulator import DeploymentEmulator
from cdk_settle_testing.lambda_.functions import DeployedFunction, LambdaHandler, LambdaHandlerClock


def make_provider_handler(session: Any, clock: LambdaHandlerClock, put: HttpPutFunction) -> LambdaHandler:
    return ProviderHandler(session, clock.now, clock.sleep, put)


def emulator_with_lambda_handlers(cloud: Cloud, *, for_any_stack: bool) -> DeploymentEmulator:
    """With `for_any_stack`, every resource type is accepted, and placeholders stand in for what is not emulated."""
    world = DeploymentEmulator(cloud, make_provider_handler, all_native_types=for_any_stack, placeholders=for_any_stack)
    clock, put = world.functions.clock, world.functions.send_cloudformation_response

    def load_check(function: DeployedFunction) -> LambdaHandler:
        settings = check_protocol.DriftCheckSettings.from_environment(function.properties["Environment"]["Variables"])
        return CheckHandler(settings, cloud.session("check"), clock.now, clock.sleep, put)

    world.functions.loaders[check_protocol.DRIFT_CHECK_LAMBDA_HANDLER] = load_check
    world.functions.loaders[provider_protocol.PROVIDER_LAMBDA_HANDLER] = lambda _: make_provider_handler(
        cloud.session("handler"), clock, put
    )
    return world
