"""The strict cloud in process."""

import random
from functools import cached_property
from typing import Any, Self

from strict_cloud.clients import Session
from strict_cloud.clock import Clock
from strict_cloud.emr.network import users_of_group
from strict_cloud.errors import AwsError
from strict_cloud.faults import Faults
from strict_cloud.gateway import ADMIN, Call, Gateway
from strict_cloud.inventory import LiveResource, live_resources
from strict_cloud.moto_bridge import Moto
from strict_cloud.moto_neighbours import MotoNeighbours
from strict_cloud.records import Doc
from strict_cloud.timings import Timings
from strict_cloud.world import World

_READY = ("ACTIVE", "UPDATE_COMPLETE", "VALID", "RUNNING", "WAITING")


class StrictCloud:
    """One fresh, empty account. The package's docstring describes it."""

    def __init__(
        self, seed: int = 0, region: str = "us-east-1", account: str = "000000000000", timings: Timings | None = None
    ) -> None:
        self.region = region
        self.account = account
        self.clock = Clock()
        self._moto = Moto(region, account)
        self._neighbours = MotoNeighbours(self._moto)
        self._world = World(
            seed=seed,
            region=region,
            account=account,
            timings=timings or Timings(),
            clock=self.clock,
            neighbours=self._neighbours,
        )
        self._gateway = Gateway(self._world, self._fall_through)
        self._jitter = random.Random(f"jitter {seed}")
        self.partition = self._world.partition
        self.calls = self._gateway.calls
        self.before_call = self._gateway.before_call
        self.after_call = self._gateway.after_call
        self.faults = Faults(self._world)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._moto.close()

    @property
    def timings(self) -> Timings:
        return self._world.timings

    @timings.setter
    def timings(self, timings: Timings) -> None:
        with self._world.turn():
            self._world.timings = timings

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

    def register_service(self, service: str, implementation: object) -> None:
        """Let the object's methods, named as in boto3, answer the service's operations."""
        self._gateway.registered[service] = implementation

    def live(self) -> list[LiveResource]:
        return live_resources(self._gateway)

    def history(self, resource: str) -> list[tuple[float, str]]:
        """When the resource with this name, id or ARN entered each of its states."""
        with self._world.turn():
            return list(self._world.find(resource).history)

    def ready_at(self, resource: str, since: float = 0) -> float | None:
        """The first time, from `since` on, at which the resource became usable."""
        return next((time for time, state in self.history(resource) if time >= since and state in _READY), None)

    def _fall_through(self, call: Call) -> Doc:
        if (call.service, call.operation) == ("ec2", "DeleteSecurityGroup") and "GroupId" in call.params:
            with self._world.turn():
                if users_of_group(self._world, call.params["GroupId"]):
                    raise AwsError("DependencyViolation", f"resource {call.params['GroupId']} has a dependent object")
        # Not for the admin, whose roles would make every test pay for reading the catalogue.
        if (call.service, call.operation) == ("iam", "AttachRolePolicy") and call.principal != "admin":
            self._neighbours.load_aws_policy(call.params["PolicyArn"])
        response = self._moto.call(call.service, call.operation, call.params)
        if call.service == "iam" and call.operation in ("CreateRole", "CreateInstanceProfile"):
            self._neighbours.made_at[response[call.operation.removeprefix("Create")]["Arn"]] = call.time
        return response
