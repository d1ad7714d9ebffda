"""Records each job, step, task, service or protected cluster that was ended by a caller other than the test."""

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
    """Whether the stack itself created the step, service or (in the same deploy) cluster that it ended."""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}: {self.cause}"
