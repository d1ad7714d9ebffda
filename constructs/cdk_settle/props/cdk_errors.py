"""Rewords errors from aws-cdk-lib, whose messages name neither the prop nor the fix."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from cdk_settle_handlers.model.types import InvalidPropertyValue


@contextmanager
def explain_cdk_error(problem: str) -> Iterator[None]:
    """Re-raise an aws-cdk-lib error as `Invalid`, prefixed with `problem` and without the JavaScript stack trace."""
    try:
        yield
    except (RuntimeError, TypeError) as error:
        lines = (line.strip() for line in str(error).splitlines())
        reason = " ".join(line for line in lines if not line.startswith("at "))
        raise InvalidPropertyValue(f"{problem}: {reason}") from None
