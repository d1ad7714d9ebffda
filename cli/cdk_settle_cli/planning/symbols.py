"""Symbols are placeholders for values that a deploy does not change but CloudFormation does not return.

An example is a role's ARN. A symbol is a string, so Fn::Join works on it, and equal expressions give equal strings. In
contrast, UNKNOWN is a value that the deploy may change, and NEW_ID is a value that it certainly changes.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from cdk_settle_handlers.deployed.values import map_scalars, nested_scalar_values
from cdk_settle_handlers.model.unknown import UNRESOLVED_VALUE, UnresolvedValue

from .digests import digest

NEW_ID = UnresolvedValue()
"""A value that contains an id which this deploy generates. It is unknown, but differs from every existing value."""

# These control characters delimit a symbol, since no template contains them.
_SYMBOL_START, _SECRET_FLAG, _SYMBOL_END = "\x00", "\x01", "\x02"
_SYMBOL = re.compile(f"{_SYMBOL_START}[^{_SYMBOL_END}]*{_SYMBOL_END}")


def symbol(*meaning: Any, secret: bool = False) -> str:
    return _SYMBOL_START + (_SECRET_FLAG if secret or is_secret(meaning) else "") + digest(meaning) + _SYMBOL_END


def contains_symbol(value: Any) -> bool:
    return _contains_text(value, _SYMBOL_START)


def is_secret(value: Any) -> bool:
    """Whether the value is made from a NoEcho parameter."""
    return _contains_text(value, _SYMBOL_START + _SECRET_FLAG)


def contains_new_id(value: Any) -> bool:
    return any(leaf is NEW_ID for leaf in nested_scalar_values(value))


def _contains_text(value: Any, text: str) -> bool:
    return any(isinstance(leaf, str) and text in leaf for leaf in nested_scalar_values(value))


class SymbolValues:
    """The values of symbols, learnt from Metadata and outputs, where CloudFormation returns resolved expressions."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def learn(self, symbolic: Any, actual: Any) -> None:
        if isinstance(symbolic, Mapping) and isinstance(actual, Mapping):
            for key in symbolic.keys() & actual.keys():
                self.learn(symbolic[key], actual[key])
        elif isinstance(symbolic, list) and isinstance(actual, list) and len(symbolic) == len(actual):
            for one, other in zip(symbolic, actual, strict=True):
                self.learn(one, other)
        elif isinstance(symbolic, str) and contains_symbol(symbolic):
            self._values[symbolic] = actual

    def substitute(self, value: Any) -> Any:
        """Replace each symbol with its value, or with UNKNOWN if that was not learnt."""
        return map_scalars(value, self._resolve_leaf)

    def _resolve_leaf(self, leaf: Any) -> Any:
        if not contains_symbol(leaf):
            return leaf
        if leaf in self._values:
            return self._values[leaf]
        if all(isinstance(self._values.get(one), str) for one in _SYMBOL.findall(leaf)):
            return _SYMBOL.sub(lambda found: str(self._values[found[0]]), leaf)
        return UNRESOLVED_VALUE
