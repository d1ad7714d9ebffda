"""Ways to make the cloud misbehave."""

from cdk_settle_testing.api.clients import service_model, service_names
from cdk_settle_testing.api.gateway import MODELLED_SERVICES
from cdk_settle_testing.batch.environments import invalidate
from cdk_settle_testing.batch.launching import set_image_status
from cdk_settle_testing.batch.state import ENVIRONMENT
from cdk_settle_testing.core.fault_board import FaultBoard
from cdk_settle_testing.core.records import pick
from cdk_settle_testing.ecs.state import CLUSTER as ECS_CLUSTER
from cdk_settle_testing.emr import state as emr
from cdk_settle_testing.emr.failures import BootstrapFailure, Ending
from cdk_settle_testing.emr.lifecycle import fill
from cdk_settle_testing.errors import AwsError


class Faults:
    """Ways to make the cloud misbehave. Get it from the cloud's `faults`.

    A resource is given by name, id or ARN. A test's own calls never use up a fault that is aimed at calls.
    """

    def __init__(self, board: FaultBoard) -> None:
        self._board = board

    def clear(self) -> None:
        """Disarm every fault that has not struck yet."""
        self._board.disarm()

    def fail_next(
        self, service: str, operation: str, error: str, message: str = "", *, times: int = 1, status: int = 400
    ) -> None:
        """Refuse the next calls of an operation, such as ("ecs", "CreateCluster"), with this error code."""
        self._board.arm(f"{_operation(service, operation)} fails", AwsError(error, message, status), times)

    def crash_after(self, service: str, operation: str, *, times: int = 1) -> None:
        """Kill the function right after its next calls of an operation have taken effect, as a timeout would."""
        self._board.arm(f"{_operation(service, operation)} kills", times=times)

    def lose_reply(self, service: str, operation: str, *, times: int = 1) -> None:
        """Let the next calls of an operation take effect, and then time out."""
        self._board.arm(f"{_operation(service, operation)} loses its reply", times=times)

    def ignore_next(self, service: str, operation: str, *, times: int = 1) -> None:
        """Accept the next writes of this ECS, Batch or EMR operation, and change nothing."""
        if service not in MODELLED_SERVICES:
            raise ValueError(f"only writes to {', '.join(MODELLED_SERVICES)} can be ignored, not to {service!r}")
        self._board.arm(f"{_operation(service, operation)} has no effect", times=times)

    def never_settle(self, resource: str) -> None:
        """Hold this resource in whichever transitional state it is in, or enters next."""
        with self._board.turn_with(resource) as (_, record):
            record.frozen = True

    def next_never_settles(self, service: str) -> None:
        """Hold the next "ecs" cluster, "batch" environment or "emr" cluster in its first state.

        An EMR cluster that is held in STARTING can still be terminated.
        """
        if service not in _MAIN_KINDS:
            raise ValueError(f"only a resource of {', '.join(_MAIN_KINDS)} can be held, not one of {service!r}")
        self._board.arm(f"{_MAIN_KINDS[service]} never settles")

    def let_settle(self, resource: str) -> None:
        """Let a resource that is held go on."""
        with self._board.turn_with(resource) as (_, record):
            record.frozen = False
            while record.held:
                record.held.pop(0)()

    def ecs_role_race(self, times: int = 3) -> None:
        """CreateCluster and PutClusterCapacityProviders cannot assume the service-linked role."""
        self._board.arm("ecs role race", times=times)

    def ecs_cluster_fails(self) -> None:
        """The next cluster ends FAILED."""
        self._board.arm("ecs cluster fails")

    def ecs_attachments_fail(self, times: int = 1) -> None:
        """The next change of attachments ends UPDATE_FAILED, with the providers as they were."""
        self._board.arm("ecs attachments fail", times=times)

    def batch_creates_invalid(self, times: int = 1, reason: str | None = None) -> None:
        """The next environments settle INVALID; by default as if their role had not propagated."""
        self._board.arm("batch create is invalid", reason or True, times)

    def batch_invalidate(
        self, environment: str, reason: str = "CLIENT_ERROR - The security group does not exist"
    ) -> None:
        """Turn it INVALID now. An update of its role or compute resources repairs it, if they are sound."""
        with self._board.turn_with(environment, ENVIRONMENT) as (account, record):
            account.write(record)
            invalidate(account, record, reason)

    def batch_deletes_invalid(
        self, times: int = 1, reason: str = "CLIENT_ERROR - The compute environment's resources could not be deleted"
    ) -> None:
        """The next deletes go from DELETING back to INVALID."""
        self._board.arm("batch delete is invalid", reason, times)

    def batch_job_lasts(self, name: str, seconds: float, times: int = 1) -> None:
        """The next jobs of that name to start run for this long."""
        self._board.arm(f"batch job {name} lasts", seconds, times)

    def batch_scale(self, environment: str, vcpus: int) -> None:
        """Batch moves the desired vCPUs of an EC2 or Spot environment."""
        with self._board.turn_with(environment, ENVIRONMENT) as (account, record):
            doc = account.write(record)
            resources = doc.get("computeResources", {})
            if "minvCpus" not in resources or not resources["minvCpus"] <= vcpus <= resources["maxvCpus"]:
                raise ValueError(f"Batch would not scale {environment} to {vcpus}: it needs EC2 limits that allow it")
            resources["desiredvCpus"] = doc["_demand"] = vcpus

    def batch_allows_amazon_linux_2(self) -> None:
        """The next environment with Batch's Amazon Linux 2 images is made, as it was until 2026-06-30."""
        self._board.arm("batch allows amazon linux 2")

    def batch_image_is_outdated(self, environment: str) -> None:
        """Batch releases a newer version of the images that an EC2 or Spot environment runs."""
        with self._board.turn_with(environment, ENVIRONMENT) as (account, record):
            doc = account.write(record)
            set_image_status(doc["computeResources"], "UPDATE_AVAILABLE")

    def emr_bootstrap_fails(self, message: str | None = None, *, action: int = 1, node: str = "primary") -> None:
        """The next cluster ends TERMINATED_WITH_ERRORS, as that action fails on a "primary" or a "core" node."""
        self._board.arm("emr bootstrap fails", BootstrapFailure(action, node, message))

    def emr_launch_fails(self, code: str, message: str, error_code: str | None = None) -> None:
        """The next cluster ends while STARTING, with this StateChangeReason and this code in its ErrorDetails."""
        self._board.arm("emr launch fails", Ending(code, message, error_code))

    def emr_step_fails(self, name: str | None = None) -> None:
        """The next step to finish, or the next of that name, fails."""
        self._board.arm(f"emr step {name} fails" if name else "emr step fails")

    def emr_step_lasts(self, name: str, seconds: float, times: int = 1) -> None:
        """The next steps of that name to start run for this long."""
        self._board.arm(f"emr step {name} lasts", seconds, times)

    def emr_nodes_are_busy(self) -> None:
        """The next shrink waits for tasks that do not end, until its decommissioning timeout."""
        self._board.arm("emr nodes are busy")

    def share_subnet(self, subnet_id: str, owner: str) -> None:
        """The subnet belongs to another account, which shares it with this one."""
        for account in self._board.accounts:
            account.neighbours.share(subnet_id, owner)

    def emr_resize_suspends(self, message: str = "Exceeded EC2 Instance Quota") -> None:
        """The next group or fleet that is resized or added ends SUSPENDED, at the size that it had."""
        self._board.arm("emr resize suspends", message)

    def emr_reconfiguration_fails(
        self, message: str = "Reconfiguration failed and was reverted to the previous successful version"
    ) -> None:
        """The next change of a running cluster's configurations fails, and EMR reverts it."""
        self._board.arm("emr reconfiguration fails", message)

    def emr_scaling_policy_fails(
        self, message: str = "Failed to provision the AutoScaling policy", times: int = 1
    ) -> None:
        """The next custom scaling policy of an instance group ends FAILED."""
        self._board.arm("emr scaling policy fails", message, times)

    def emr_scale(self, cluster: str, count: int, nodes: str = "CORE", *, spot: int | None = None) -> None:
        """Managed scaling moves the group or fleet with that role, name or id. For a fleet, `count` is on-demand."""
        with self._board.turn_with(cluster, emr.CLUSTER) as (account, owner):
            for record in emr.parts(account, emr.GROUP, owner) + emr.parts(account, emr.FLEET, owner):
                if nodes in pick(record.doc, "Id", "Name", "InstanceGroupType", "InstanceFleetType").values():
                    doc = account.write(record)
                    doc["RequestedInstanceCount" if record.kind == emr.GROUP else "TargetOnDemandCapacity"] = count
                    if spot is not None and record.kind == emr.FLEET:
                        doc["TargetSpotCapacity"] = spot
                    fill(doc)
                    return
            raise LookupError(f"{cluster} has no group or fleet called {nodes!r}")

    def emr_forget(self, cluster: str) -> None:
        """The id becomes "not valid", as it does two months after termination."""
        with self._board.turn_with(cluster, emr.CLUSTER) as (account, record):
            account.forget(record)


_MAIN_KINDS = {"ecs": ECS_CLUSTER, "batch": ENVIRONMENT, "emr": emr.CLUSTER}


def _operation(service: str, operation: str) -> str:
    if service not in service_names():
        raise ValueError(f"there is no service {service!r}: spell it as for boto3, like 'ecs', 'batch' or 'emr'")
    if operation not in service_model(service).operation_names:
        raise ValueError(f"{service} has no operation {operation!r}: spell it as in the API, like 'CreateCluster'")
    return f"{service}:{operation}"
