"""A small package with every shape of class and type that a public API may have."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

if TYPE_CHECKING:
    from aws_cdk import aws_ec2 as network

__all__ = ["Colour", "Paint", "Painter"]


class Colour(enum.Enum):
    """A colour."""

    RED = "r"
    DARK_BLUE = "b"


@dataclass(frozen=True)
class Paint:
    """A paint.

    Args:
        colour: What it looks
            like. Default: red, as ever.
    """

    litres: int | float
    colour: Colour = Colour.RED
    finish: Literal["matt", "gloss"] | None = None

    @classmethod
    def plain(cls) -> Self:
        """One litre."""
        return cls(1)


class Worker:
    LIMIT = 3

    @cached_property
    def busy(self) -> bool:
        """Whether it works."""
        return True

    def _rest(self) -> None: ...


class Painter(Worker):
    """A painter."""

    def paint(self, wall: str, *, coats: Sequence[Paint] | Mapping[str, int], on: network.SubnetSelection) -> None:
        """Paint a wall."""
