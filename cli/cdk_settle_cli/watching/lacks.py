"""Turns a read that fails into a note of what the result lacks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from botocore.exceptions import BotoCoreError, ClientError

from cdk_settle_handlers.aws.errors import describe_error

from .snapshot import Lack


@contextmanager
def noting(lacks: list[Lack], what: str, of: str) -> Iterator[None]:
    try:
        yield
    except (ClientError, BotoCoreError) as error:
        lacks.append(Lack(what, [of], f"{describe_error(error).rstrip('.')}."))


def merged(lacks: Iterable[Lack]) -> list[Lack]:
    """One denied action is one line, however many resources it hides. AWS's message differs for each, by its ARN."""
    by_cause: dict[tuple[str, str], Lack] = {}
    for lack in lacks:
        first = by_cause.get(cause_of(lack))
        by_cause[cause_of(lack)] = replace(first, of=[*first.of, *lack.of]) if first else lack
    return list(by_cause.values())


def cause_of(lack: Lack) -> tuple[str, str]:
    return lack.what, lack.reason.partition(":")[0]
