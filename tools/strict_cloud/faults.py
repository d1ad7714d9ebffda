"""Ways to make the cloud misbehave."""

from strict_cloud.clients import service_model
from strict_cloud.ecs.state import CLUSTER as ECS_CLUSTER
from strict_cloud.errors import AwsError
from strict_cloud.gateway import STRICT_SERVICES
from strict_cloud.world import World


class Faults:
    """A resource is given by name, id or ARN. The admin's calls never use up a fault that is aimed at calls."""

    def __init__(self, world: World) -> None:
        self._world = world

    @classmethod
    def names(cls) -> list[str]:
        return [name for name in vars(cls) if not name.startswith("_") and name != "names"]

    def clear(self) -> None:
        """Disarm every fault that has not struck yet."""
        self._world.disarm()

    def fail_next(
        self, service: str, operation: str, error: AwsError | str, message: str = "", *, times: int = 1
    ) -> None:
        """Refuse the next calls of an operation, such as ("ecs", "CreateCluster"), with this error or error code."""
        refusal = error if isinstance(error, AwsError) else AwsError(error, message)
        self._world.arm(f"{_operation(service, operation)} fails", refusal, times)

    def ignore_next(self, service: str, operation: str, *, times: int = 1) -> None:
        """Accept the next writes of this ECS, Batch or EMR operation, and change nothing."""
        if service not in STRICT_SERVICES:
            raise ValueError(f"only writes to {', '.join(STRICT_SERVICES)} can be ignored, not to {service!r}")
        self._world.arm(f"{_operation(service, operation)} has no effect", times=times)

    def never_settle(self, resource: str) -> None:
        """Hold this resource in whichever transitional state it is in, or enters next."""
        with self._world.turn():
            self._world.find(resource).frozen = True

    def next_never_settles(self, service: str) -> None:
        """Hold the next "ecs" cluster, "batch" environment or "emr" cluster in its first state."""
        self._world.arm(f"{_MAIN_KINDS[service]} never settles")

    def let_settle(self, resource: str) -> None:
        with self._world.turn():
            record = self._world.find(resource)
            record.frozen = False
            while record.held:
                record.held.pop(0)()

    def ecs_role_race(self, times: int = 3) -> None:
        """CreateCluster and PutClusterCapacityProviders cannot assume the service-linked role."""
        self._world.arm("ecs role race", times=times)

    def ecs_cluster_fails(self) -> None:
        """The next cluster ends FAILED."""
        self._world.arm("ecs cluster fails")

    def ecs_attachments_fail(self, times: int = 1) -> None:
        """The next change of attachments ends UPDATE_FAILED, with the providers as they were."""
        self._world.arm("ecs attachments fail", times=times)


_MAIN_KINDS = {"ecs": ECS_CLUSTER, "batch": "batch environment", "emr": "emr cluster"}


def _operation(service: str, operation: str) -> str:
    if operation not in service_model(service).operation_names:
        raise ValueError(f"{service} has no operation {operation!r}: spell it as in the API, like 'CreateCluster'")
    return f"{service}:{operation}"
