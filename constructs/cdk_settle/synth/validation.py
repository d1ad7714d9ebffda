"""Runs a function at the end of synth."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import jsii
from constructs import IValidation


@jsii.implements(IValidation)
class Validation:
    def __init__(self, problems: Callable[[], Iterable[str]]) -> None:
        self._problems = problems

    def validate(self) -> list[str]:
        return list(self._problems())
