"""Values that synth and a plan cannot know yet. The handler never meets one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


class Unknown:
    """Stands for a value that is only known at deploy time. It passes every check."""

    def __repr__(self) -> str:
        return "(known after deploy)"


UNKNOWN = Unknown()


def is_known(value: Any) -> bool:
    """Whether nothing inside the value is unknown."""
    if isinstance(value, Mapping):
        return all(map(is_known, value.values()))
    if isinstance(value, list | tuple):
        return all(map(is_known, value))
    return not isinstance(value, Unknown)
