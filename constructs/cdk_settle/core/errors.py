"""The error for bad input."""

from __future__ import annotations


class InvalidProps(ValueError):
    """A construct was given props that cannot deploy. The message names the construct, the prop and the fix."""
