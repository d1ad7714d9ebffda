"""The exception that constructs raise for invalid props."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cdk_settle_handlers.model.types import InvalidPropertyValue

if TYPE_CHECKING:
    from constructs import Construct


class InvalidProps(ValueError):
    """A construct was given props that cannot deploy. The message names the construct, the prop and the fix."""


@contextmanager
def prefix_errors_with_construct_path(scope: Construct, id: str) -> Iterator[None]:
    """Prefix errors in the arguments of a `from_*` method with the path that the imported construct would have."""
    try:
        yield
    except InvalidPropertyValue as problem:
        raise InvalidProps(f"{scope.node.path}/{id}: {problem}") from None
