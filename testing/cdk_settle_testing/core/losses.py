"""Records of running work and protected clusters that something other than the test itself has ended."""

from dataclasses import dataclass
from typing import Literal

LostResourceType = Literal["step", "job", "task", "service", "protected cluster"]
CLOUDFORMATION_PRINCIPAL = "cloudformation"
"""This is the caller's name for the API calls that CloudFormation makes for its native resource types."""


@dataclass(frozen=True)
class LostResource:
    kind: LostResourceType
    name: str
    cause: str
    time: float
    is_stack_owned: bool = False
    """The stack itself had created what it ended: a declared step, a native service, or a cluster from the same deploy.
    """

    def __str__(self) -> str:
        return f"{self.kind} {self.name}: {self.cause}"
