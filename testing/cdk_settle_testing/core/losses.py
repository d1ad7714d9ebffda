"""Running work and protected clusters that were ended by anyone but the test itself."""

from dataclasses import dataclass
from typing import Literal

LossKind = Literal["step", "job", "task", "service", "protected cluster"]
CLOUDFORMATION = "cloudformation"
"""The caller of what CloudFormation does to its own resource types."""


@dataclass(frozen=True)
class Loss:
    kind: LossKind
    name: str
    cause: str
    time: float
    is_own: bool = False
    """The stack ended what it had made itself: a declared step, a native service, or a cluster of this very deploy."""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}: {self.cause}"
