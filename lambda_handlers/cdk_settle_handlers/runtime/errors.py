"""The errors that a step can end with."""

from __future__ import annotations

from typing import NamedTuple


class TerminalError(Exception):
    """The request cannot succeed, however long it waits. The message says why, then what to do."""


class TryLater(Exception):
    """A `Wait`, for code that is too deep to return one."""


class Retryable(NamedTuple):
    """An error from AWS that goes away by itself."""

    pattern: str
    window: int | None = None
    """Seconds after which it counts as terminal. None retries until the deadline."""
    advice: str = ""
