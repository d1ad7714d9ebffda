"""The steps that a cluster was launched with."""

from __future__ import annotations

from collections.abc import Sequence

from ...model import api
from .details import Details
from .hooks import STEPS
from .records import Step


def read_back(details: Details, declared: Sequence[Step]) -> list[Step]:
    """The first steps, as many as are declared. Those that were added later are no part of the declaration."""
    newest_first = details.found_by(STEPS) or [] if declared else []
    return [api.read(Step, step) for step in newest_first[::-1][: len(declared)]]
