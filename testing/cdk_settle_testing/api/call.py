"""The record of one attempt at an API call."""

from dataclasses import dataclass, field

from cdk_settle_testing.core.records import Doc

_READ_VERBS = ("Describe", "List", "Get", "Head", "Filter", "Lookup", "Search", "Simulate", "Validate")


@dataclass
class Call:
    """One attempt on the wire."""

    principal: str
    service: str
    operation: str
    params: Doc
    time: float
    error: str | None = None
    response: Doc | None = field(default=None, repr=False)
    reply_lost: bool = False  # A hook raised after the cloud had acted; `error` and `response` are what it did.
    user_agent: str = field(default="", repr=False)

    @property
    def is_write(self) -> bool:
        return not self.operation.startswith(_READ_VERBS)
