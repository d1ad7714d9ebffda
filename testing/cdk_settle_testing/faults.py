"""The faults that a test can inject into any service. A service subclasses `CommonFaults` to add its own."""

from cdk_settle_testing.api.clients import botocore_service_model, botocore_service_names
from cdk_settle_testing.errors import AwsError
from cdk_settle_testing.shared_faults import SharedFaults


class CommonFaults:
    def __init__(self, shared_faults: SharedFaults) -> None:
        self._shared_faults = shared_faults

    def clear(self) -> None:
        """Cancel every injected fault that has not occurred yet."""
        self._shared_faults.clear()

    def fail_next(
        self, service: str, operation: str, error: str, message: str = "", *, times: int = 1, status: int = 400
    ) -> None:
        """Refuse the next calls of an operation with this error code. Spell the operation as the API does."""
        self._shared_faults.inject(
            f"{_validated_operation_name(service, operation)} fails", AwsError(error, message, status), times
        )

    def crash_after(self, service: str, operation: str, *, times: int = 1) -> None:
        """Kill the Lambda function right after its next calls of an operation have taken effect, as a timeout would."""
        self._shared_faults.inject(f"{_validated_operation_name(service, operation)} kills", times=times)

    def lose_reply(self, service: str, operation: str, *, times: int = 1) -> None:
        """Let the next calls of an operation take effect, but give the caller a read timeout and no response."""
        self._shared_faults.inject(f"{_validated_operation_name(service, operation)} loses its reply", times=times)

    def ignore_next(self, service: str, operation: str, *, times: int = 1) -> None:
        """Accept the next writes of this operation, and change nothing. The fault does not apply to moto's services."""
        if service not in self._shared_faults.services:
            raise ValueError(
                f"only writes to {', '.join(self._shared_faults.services)} can be ignored, not to {service!r}"
            )
        self._shared_faults.inject(f"{_validated_operation_name(service, operation)} has no effect", times=times)

    def never_settle(self, resource: str) -> None:
        """Keep a resource in its current or next transitional state, such as CREATING, until `let_settle` is called."""
        with self._shared_faults.lock_account_holding_resource(resource) as (_, record):
            record.frozen = True

    def next_never_settles(self, service: str) -> None:
        """Hold the next cluster, environment or other main resource of this service in its first state."""
        services = self._shared_faults.services
        if service not in services:
            raise ValueError(f"only a resource of {', '.join(services)} can be held, not one of {service!r}")
        self._shared_faults.inject(f"{services[service].primary_resource_table_name} never settles")

    def let_settle(self, resource: str) -> None:
        """Let a resource that is being kept in a transitional state continue."""
        with self._shared_faults.lock_account_holding_resource(resource) as (_, record):
            record.frozen = False
            while record.deferred_transitions:
                record.deferred_transitions.pop(0)()

    def share_subnet(self, subnet_id: str, owner: str) -> None:
        """Make a subnet belong to another account, which shares it with the cloud's account."""
        for account in self._shared_faults.accounts:
            account.ec2_and_iam.mark_subnet_as_shared(subnet_id, owner)


def _validated_operation_name(service: str, operation: str) -> str:
    if service not in botocore_service_names():
        raise ValueError(f"there is no service {service!r}: spell it as for boto3, in lower case")
    if operation not in botocore_service_model(service).operation_names:
        raise ValueError(f"{service} has no operation {operation!r}: spell it as in the API, like 'CreateCluster'")
    return f"{service}:{operation}"
