"""The settings, the scheduler and the list of violations that all parts of a `DeploymentEmulator` share."""

import random
import uuid
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from cdk_settle_testing.cloud import Cloud
from cdk_settle_testing.core.scheduler import VirtualTimeScheduler


@dataclass(eq=False, repr=False)
class EmulatorState:
    """A test can pass each setting to `DeploymentEmulator` as a keyword, or assign it later."""

    cloud: Cloud
    _: KW_ONLY
    seed: int = 0
    all_native_types: bool = False
    """Whether the emulator creates every AWS::* resource type that it supports, and reads SSM parameters.

    If False, it creates only the types that the Lambda handlers read, which is faster. Set it before the first deploy.
    """
    uses_placeholders: bool = False
    """Whether the emulator makes up values and resources that a template needs and the account lacks.

    The setting cannot be changed after the emulator is created.
    """
    api_latency_seconds: float = 0.05
    """Each API call and each response to CloudFormation takes this many seconds."""
    invoke_delay: float = 0.05
    """A Lambda invocation starts after this many seconds, even if its execution is stopped in the meantime."""
    seconds_per_native_resource: float = 1.0
    """CloudFormation takes this many seconds to create, update or delete a resource that is not a custom resource."""
    iam_policy_propagation_seconds: float = 0.0
    """IAM still denies a new permission for this many seconds. Such a denial does not fail the test."""
    listing_lag: float = 0.0
    """ListExecutions does not show a new execution for this many seconds."""
    tolerates_access_denied: bool = False
    """If True, an API call that IAM denies does not fail the test."""
    delivers_each_request_twice: bool = False
    """Each custom resource request is delivered a second time, `duplicate_request_delay_seconds` seconds later."""
    duplicate_request_delay_seconds: float = 0.0
    error_name_for_killed_lambda: Literal["Lambda.Unknown", "Sandbox.Timedout"] = "Sandbox.Timedout"
    """Step Functions reports this error for a Lambda invocation that was killed."""
    physical_id_updated_on_rollback: Literal["new", "old"] = "new"
    """Chooses whether the old or the new physical id gets the Update, if the rollback of a replacement sends one."""
    fails_resource_if_not_emulated: bool = False
    """A feature that is not emulated fails its resource or invocation, instead of raising an exception in the test."""
    service_linked_roles: set[str] = field(default_factory=set)
    """The account has a service-linked role for each of these service principals."""

    def __post_init__(self) -> None:
        self.region, self.account, self.partition = self.cloud.region, self.cloud.account, self.cloud.partition
        self.random = random.Random(f"world {self.seed}")
        self.scheduler = VirtualTimeScheduler(self.cloud.clock)
        self.event_time: Callable[[], float] = self.now
        """This clock gives stack events and change sets their timestamps."""
        self.violations: list[str] = []
        """Errors that fail the test: invalid responses, calls that IAM denied, and running work a deploy ended."""

    def now(self) -> float:
        return self.cloud.clock.now()

    def arn(self, service: str, resource: str) -> str:
        return self.cloud.arn(service, resource)

    def new_uuid(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))
