"""A cloud for tests in which ECS, Batch and EMR are as slow, as stale and as strict as AWS's.

It follows botocore's models and AWS's documentation, and knows nothing of the code that it tests. The three services
keep their records here, since moto's backends drop fields and hold no earlier versions. The rest is plain moto.

In process
----------
    with Cloud(seed=0, region="us-east-1", account="000000000000", timings=Timings()) as cloud:
        ecs = cloud.session("handler").client("ecs", config=None)

Clouds are fresh, empty and independent; several can be open at once. Nothing is patched and no socket is opened.

cloud.clock      `now()`, `advance(seconds)`, `sleep(seconds)`. Time passes only then, and in an SDK retry's back-off.
cloud.timings    See `Timings`: the defaults, `instant()` and `brief()`. It can be assigned in the middle of a test.
cloud.assumptions
                 See `Assumptions`: what the cloud does where AWS's documents are silent. It can be assigned too.
cloud.session(p) Has `client(name, config=...)` and `region_name`. The clients are botocore's own, with its parameter
                 validation, exceptions and paginators, and they retry as their config says. They emit no botocore
                 events: use the hooks. Their waiters would really sleep.
cloud.ecs, .batch, .emr, .ec2, .iam, .client(name)
                 The test's own clients, principal "admin": not hooked, throttled or stale. What they write is visible
                 to everyone at once, though transitions and IAM lag take their time.
cloud.calls      A `Call` for each attempt, the admin's too: principal, service, operation, params, time, error,
                 is_write, response, reply_lost.
cloud.before_call, cloud.after_call
                 Lists of `hook(call)`, run for each attempt; the second also after a refusal. A hook may raise:
                 `AwsError` becomes that ClientError, a botocore connection error is a lost request or reply, and
                 anything else passes straight through.
cloud.register_service(name, obj)
                 `obj.start_execution(**params)` returns a dict or raises `AwsError`. An operation for which it has no
                 method is refused, unless the service is ECS, Batch or EMR.
cloud.faults     See `Faults`.
cloud.live()     A `LiveResource` (service, id, arn, name, status, tags, made_by_batch) for each ECS cluster, compute
                 environment and EMR cluster that is not a tombstone.
cloud.losses()   A `Loss` (kind, name, cause, time, is_own) for each step, job, task, service and protected cluster that
                 anyone but the test has ended.
cloud.history(x) `[(time, state), ...]` of the resource with that name, id or ARN; `cloud.ready_at(x, since=0)` is when
                 it became usable.

Subnets, security groups, launch templates, roles and instance profiles must exist before Batch or EMR accept them.
A subnet is private unless it routes to an internet gateway or belongs to the default VPC.

Not modelled
------------
IAM policies are evaluated only by a `World`, for its functions. Services count tasks but start none. An idle EMR
cluster does not time out. EMR makes no security groups of its own and does not inspect the rules of those it is given.
An operation that is missing is refused with the code `NotEmulated`. Where AWS does not document a refusal, its code and
wording are approximations.
"""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, Self

from botocore.awsrequest import AWSPreparedRequest

from cdk_settle_testing.api.clients import Session
from cdk_settle_testing.api.gateway import ADMIN, Call, Gateway
from cdk_settle_testing.application_autoscaling import ApplicationAutoScalingApi
from cdk_settle_testing.assumptions import Assumptions
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.clock import START, Clock
from cdk_settle_testing.core.fault_board import FaultBoard
from cdk_settle_testing.core.losses import CLOUDFORMATION, Loss
from cdk_settle_testing.core.records import Doc, pick
from cdk_settle_testing.core.system_tags import tag_as_cloudformation
from cdk_settle_testing.core.timings import Timings
from cdk_settle_testing.emr.ec2_instances import describe_instances
from cdk_settle_testing.emr.network import users_of_group
from cdk_settle_testing.errors import AwsError
from cdk_settle_testing.faults import Faults
from cdk_settle_testing.iam.policy import Need
from cdk_settle_testing.inventory import LiveResource, live_resources
from cdk_settle_testing.moto_services.bridge import Moto
from cdk_settle_testing.moto_services.imported_network import ImportedNetwork
from cdk_settle_testing.moto_services.neighbours import MotoNeighbours
from cdk_settle_testing.tagging import TaggingApi

_READY = ("ACTIVE", "UPDATE_COMPLETE", "VALID", "RUNNING", "WAITING")


class Cloud:
    """One fresh, empty account. The module's docstring describes it."""

    def __init__(
        self,
        seed: int = 0,
        region: str = "us-east-1",
        account: str = "000000000000",
        timings: Timings | None = None,
        start_time: float = START,
        assumptions: Assumptions | None = None,
        fault_board: FaultBoard | None = None,
    ) -> None:
        fault_board = fault_board or FaultBoard()
        self.region = region
        self.account = account
        self.clock = Clock(start_time)
        self._moto = Moto(region, account)
        self.imported_network = ImportedNetwork(self._moto)
        self._neighbours = MotoNeighbours(self._moto, self.imported_network.ids)
        self._account = Account(
            seed=seed,
            region=region,
            account_id=account,
            timings=timings or Timings(),
            assumptions=assumptions or Assumptions(),
            clock=self.clock,
            neighbours=self._neighbours,
            fault_board=fault_board,
        )
        self._gateway = Gateway(self._account, self._fall_through)
        self._jitter = random.Random(f"jitter {seed}")
        self.partition = self._account.partition
        self.calls = self._gateway.calls
        self.before_call = self._gateway.before_call
        self.after_call = self._gateway.after_call
        self.faults = Faults(fault_board)
        self.register_service("application-autoscaling", ApplicationAutoScalingApi(self._account))
        self.register_service("resourcegroupstaggingapi", TaggingApi(self._account, self._moto))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._moto.close()

    @property
    def timings(self) -> Timings:
        return self._account.timings

    @timings.setter
    def timings(self, timings: Timings) -> None:
        with self._account.turn():
            self._account.timings = timings

    @property
    def assumptions(self) -> Assumptions:
        return self._account.assumptions

    @assumptions.setter
    def assumptions(self, assumptions: Assumptions) -> None:
        with self._account.turn():
            self._account.assumptions = assumptions

    def session(self, principal: str) -> Session:
        return Session(self._gateway, principal, self._jitter)

    def client(self, service: str, **options: Any) -> Any:
        return self.session(ADMIN).client(service, **options)

    @cached_property
    def ecs(self) -> Any:
        return self.client("ecs")

    @cached_property
    def batch(self) -> Any:
        return self.client("batch")

    @cached_property
    def emr(self) -> Any:
        return self.client("emr")

    @cached_property
    def ec2(self) -> Any:
        return self.client("ec2")

    @cached_property
    def iam(self) -> Any:
        return self.client("iam")

    def check_service_roles_with(self, first_denied: Callable[..., Need | None]) -> None:
        """Have EMR and Batch ask this whether a service role may do what they need."""
        self._account.first_denied = partial(first_denied, ec2_tags=self._account.neighbours.tags)

    def register_service(self, service: str, implementation: object) -> None:
        """Let the object's methods, named as in boto3, answer the service's operations."""
        self._gateway.registered[service] = implementation

    def live(self) -> list[LiveResource]:
        return live_resources(self._gateway)

    def losses(self) -> list[Loss]:
        with self._account.turn():
            return list(self._account.losses)

    def begin_deploy(self) -> None:
        self._account.deploy_number += 1

    @contextmanager
    def as_cloudformation(self) -> Iterator[None]:
        """What the admin's calls end meanwhile counts as lost to a deploy."""
        self._gateway.acting_for = CLOUDFORMATION
        try:
            yield
        finally:
            self._gateway.acting_for = None

    def history(self, resource: str) -> list[tuple[float, str]]:
        """When the resource with this name, id or ARN entered each of its states."""
        with self._account.turn():
            return list(self._account.find(resource).history)

    def ready_at(self, resource: str, since: float = 0) -> float | None:
        """The first time, from `since` on, at which the resource became usable."""
        return next((time for time, state in self.history(resource) if time >= since and state in _READY), None)

    def send(self, call: Call) -> Doc:
        """Answer a call that did not come through one of this cloud's clients."""
        return self._gateway.send(call)

    def forward(self, request: AWSPreparedRequest) -> tuple[int, dict[str, Any], bytes]:
        """Let moto answer an HTTP request as it is. No hook sees it, and it is not among the calls."""
        return self._moto.forward(request)

    def users_of_group(self, group_id: str) -> list[str]:
        """What keeps EC2 from deleting this security group."""
        with self._account.turn():
            return users_of_group(self._account, group_id)

    def tag_as_cloudformation(self, arn: str, tags: dict[str, str]) -> None:
        tag_as_cloudformation(self._account, arn, tags)

    def load_aws_policy(self, arn: str) -> None:
        """Let the admin attach this one of AWS's managed policies."""
        self._neighbours.load_aws_policy(arn)

    def move_role(self, name: str, path: str) -> None:
        """IAM has no call for this."""
        self._neighbours.move_role(name, path)

    def _fall_through(self, call: Call) -> Doc:
        if call.service in self._gateway.registered:
            # moto would answer from records of its own, which know nothing of the registered service's.
            raise AwsError("NotEmulated", f"The test cloud does not serve {call.service}:{call.operation}.")
        if (call.service, call.operation) == ("sns", "Subscribe") and call.params["Protocol"].startswith("http"):
            # moto would really post each message to the address.
            raise AwsError("NotEmulated", "The test cloud opens no connection, so it has no HTTP subscriptions.")
        if (call.service, call.operation) == ("ec2", "DescribeInstances"):
            others = self._moto.call("ec2", call.operation, pick(call.params, "Filters", "InstanceIds"))
            with self._account.turn():
                return describe_instances(self._account, call.params, others["Reservations"])
        group_id = call.params.get("GroupId")
        if (
            (call.service, call.operation) == ("ec2", "DeleteSecurityGroup")
            and group_id
            and self.users_of_group(group_id)
        ):
            raise AwsError("DependencyViolation", f"resource {group_id} has a dependent object")
        # Not for the admin, whose roles would make every test pay for reading the catalogue.
        if (call.service, call.operation) == ("iam", "AttachRolePolicy") and call.principal != "admin":
            self._neighbours.load_aws_policy(call.params["PolicyArn"])
        deleted = self._neighbours.deleted_by(call.operation, call.params) if call.service == "ec2" else []
        response = self._moto.call(call.service, call.operation, call.params)
        for resource_id in deleted:
            self._neighbours.forget(resource_id)
        if call.service == "iam" and call.operation in ("CreateRole", "CreateInstanceProfile"):
            self._neighbours.made_at[response[call.operation.removeprefix("Create")]["Arn"]] = call.time
        return response
