"""The record of one attempt at an API call."""

from dataclasses import dataclass, field

from cdk_settle_testing.core.records import JsonDict

_READ_OPERATION_PREFIXES = ("Describe", "List", "Get", "Head", "Filter", "Lookup", "Search", "Simulate", "Validate")


@dataclass
class ApiCall:
    """One attempt at an API call. Each retry by the SDK is a separate `ApiCall`."""

    principal: str
    service: str
    operation: str
    params: JsonDict
    time: float
    error: str | None = None
    response: JsonDict | None = field(default=None, repr=False)
    reply_lost: bool = False  # The API call took effect, but a test's hook then raised an exception.
    user_agent: str = field(default="", repr=False)

    @property
    def is_write(self) -> bool:
        return not self.operation.startswith(_READ_OPERATION_PREFIXES)
