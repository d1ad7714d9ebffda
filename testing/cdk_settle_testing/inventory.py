"""Lists the resources that exist in the cloud, by calling each service's API."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from cdk_settle_testing.core.records import JsonDict


@dataclass(frozen=True)
class LiveResource:
    service: str
    id: str
    """The service's API identifies the resource by this id, which is the name if there is no other id."""
    arn: str
    name: str
    status: str
    tags: dict[str, str]
    is_service_managed: bool = False
    """Whether an AWS service created this resource for a resource of its own, and deletes the two together."""
    child_arns: tuple[str, ...] = field(default=(), repr=False)
    """The ARNs of the resources that AWS created in other services on behalf of this resource."""


@dataclass(frozen=True)
class ReadOnlyServiceClient:
    """Calls one service's read operations, without throttling, stale reads or an entry in the call log."""

    send: Callable[[str, JsonDict], JsonDict]

    def call_operation(self, operation: str, **params: Any) -> JsonDict:
        return self.send(operation, params)

    def paginate(self, operation: str, key: str, token: str = "nextToken") -> Iterator[Any]:
        response = self.call_operation(operation)
        yield from response[key]
        while token in response:
            response = self.call_operation(operation, **{token: response[token]})
            yield from response[key]


def flag_service_managed_resources(resources: Iterable[LiveResource]) -> list[LiveResource]:
    listed = list(resources)
    children = {arn for one in listed for arn in one.child_arns}
    return [replace(one, is_service_managed=True) if one.arn in children else one for one in listed]
