"""An emulated AWS account for tests, which runs in process on a virtual clock.

`Cloud` is the account with its APIs. `World` deploys templates into it, and runs their functions and state machines.
The subpackages follow botocore's models and AWS's documentation, and import nothing of the code under test.
`service.py` explains how to add a service.
"""

from cdk_settle_testing.api.call import Call
from cdk_settle_testing.builtin_services import SERVICES, WITHOUT_A_SWITCH, Assumptions, Faults, Timings
from cdk_settle_testing.cloud import Cloud
from cdk_settle_testing.cloudformation.records import Request, Resource, Result
from cdk_settle_testing.cloudformation.stack import Stack
from cdk_settle_testing.errors import AwsError, Killed, UsageError
from cdk_settle_testing.iam.grants import granted_actions
from cdk_settle_testing.inventory import LiveResource
from cdk_settle_testing.lambda_.interruptions import INTERRUPTION_MODES
from cdk_settle_testing.service import Service
from cdk_settle_testing.world import World

__all__ = [
    "INTERRUPTION_MODES",
    "SERVICES",
    "WITHOUT_A_SWITCH",
    "Assumptions",
    "AwsError",
    "Call",
    "Cloud",
    "Faults",
    "Killed",
    "LiveResource",
    "Request",
    "Resource",
    "Result",
    "Service",
    "Stack",
    "Timings",
    "UsageError",
    "World",
    "granted_actions",
]
