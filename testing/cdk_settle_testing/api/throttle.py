"""Token buckets, each given as (burst, refill per second)."""

from cdk_settle_testing.errors import AwsError

_EMR = {
    "DescribeCluster": (10, 1.0),
    "ListInstanceGroups": (5, 1.0),
    "ListClusters": (10, 0.5),
    "ListInstanceFleets": (5, 0.5),
    "AddTags": (5, 0.5),
    "RemoveTags": (5, 0.5),
    "AddInstanceGroups": (5, 0.2),
    "ModifyInstanceGroups": (5, 0.2),
    "SetTerminationProtection": (5, 0.2),
    "SetVisibleToAllUsers": (5, 0.2),
}
_ECS_CLUSTER_WRITES = {"CreateCluster", "UpdateCluster", "PutClusterCapacityProviders", "DeleteCluster"}


def _rate(service: str, operation: str) -> tuple[int, float]:
    if service == "emr":
        return _EMR.get(operation, (10, 0.5))
    if service == "ecs":
        return (20, 1.0) if operation in _ECS_CLUSTER_WRITES else (50, 20.0)
    return 50, 10.0


class Throttle:
    """One bucket for each operation, shared by all callers in the account."""

    def __init__(self) -> None:
        self._buckets: dict[tuple[str, str], tuple[float, float]] = {}

    def admit(self, service: str, operation: str, now: float) -> None:
        burst, refill = _rate(service, operation)
        tokens, then = self._buckets.get((service, operation), (burst, now))
        tokens = min(burst, tokens + (now - then) * refill)
        if tokens < 1:
            if service == "batch":
                raise AwsError("TooManyRequestsException", "Too Many Requests", 429)
            raise AwsError("ThrottlingException", "Rate exceeded")
        self._buckets[service, operation] = (tokens - 1, now)
