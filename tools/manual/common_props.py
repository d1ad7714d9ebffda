"""Splits the tables of props, so that a row that is the same for every cluster and environment is shown once."""

from collections.abc import Iterator, Sequence
from functools import cache

from manual import constructs
from release.api import public_api

Row = Sequence[str]


def common_props(_argument: str) -> Iterator[Row]:
    """Yield the header, and the rows that every cluster and environment has in common."""
    yield from _common_table()


def own_props(class_name: str) -> Iterator[Row]:
    """Return the header of a class's table, and the rows that are not in the common table."""
    _header, *common_rows = _common_table()
    return (row for row in constructs.props(class_name) if row not in common_rows)


@cache
def _common_table() -> list[Row]:
    tables = (list(constructs.props(public.name)) for public in public_api())
    # Only the constructs of clusters and environments have the column that says whether a change replaces.
    first, *others = (table for table in tables if "A change" in table[0])
    return [row for row in first if all(row in table for table in others)]
