"""Replaces functions of MiniStack, whose version is pinned."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

Json = dict[str, Any]
Response = tuple[int, dict[str, str], bytes]


def replace(module: ModuleType, name: str, value: object) -> None:
    if not hasattr(module, name):
        raise AttributeError(f"{module.__name__} has no {name}: this is not the pinned version of MiniStack.")
    setattr(module, name, value)


def wrap(module: ModuleType, name: str, wrapper: Callable[..., Any]) -> None:
    """Calls `wrapper(original, ...)` in place of the original."""
    replace(module, name, partial(wrapper, getattr(module, name)))
