"""Records of running work and protected clusters that something other than the test itself has ended."""

from dataclasses import dataclass
from typing import Literal

LostRunningWorkType = Literal["step", "job", "task", "service", "protected cluster"]
CLOUDFORMATION_PRINCIPAL = "cloudformation"
"""CloudFormation makes the API calls for its native resource types under this caller name."""


@dataclass(frozen=True)
class LostRunningWork:
    kind: LostRunningWorkType
    name: str
    cause: str
    time: float
    is_stack_owned: bool = False
    """The stack itself had created what it ended: a declared step, a native service, or a cluster from the same deploy.
    """

    def __str__(self) -> str:
        return f"{self.kind} {self.name}: {self.cause}"
