"""An emulated AWS account for tests, which runs in process on a virtual clock.

`Cloud` is the account with its APIs. `DeploymentEmulator` deploys templates into it, and runs their functions and state
machines. The subpackages follow botocore's models and AWS's documentation, and import nothing of the code under test.
`service.py` explains how to add a service.
"""

from cdk_settle_testing.api.call import ApiCall
from cdk_settle_testing.builtin_services import (
    BUILTIN_SERVICES,
    UNTESTED_AWS_ASSUMPTIONS,
    Assumptions,
    Faults,
    Timings,
)
from cdk_settle_testing.cloud import Cloud
from cdk_settle_testing.cloudformation.records import CustomResourceRequest, StackOperationResult, StackResource
from cdk_settle_testing.cloudformation.stack import Stack
from cdk_settle_testing.emulator import DeploymentEmulator
from cdk_settle_testing.errors import AwsError, EmulatorUsageError, InvocationKilled
from cdk_settle_testing.iam.grants import granted_actions
from cdk_settle_testing.inventory import LiveResource
from cdk_settle_testing.lambda_.interruptions import INTERRUPTION_MODES
from cdk_settle_testing.service import EmulatedService

__all__ = [
    "BUILTIN_SERVICES",
    "INTERRUPTION_MODES",
    "UNTESTED_AWS_ASSUMPTIONS",
    "ApiCall",
    "Assumptions",
    "AwsError",
    "Cloud",
    "CustomResourceRequest",
    "DeploymentEmulator",
    "EmulatedService",
    "EmulatorUsageError",
    "Faults",
    "InvocationKilled",
    "LiveResource",
    "Stack",
    "StackOperationResult",
    "StackResource",
    "Timings",
    "granted_actions",
]
