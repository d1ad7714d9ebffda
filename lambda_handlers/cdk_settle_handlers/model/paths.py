"""Finds and places a value in one of AWS's requests or responses.

Instances.Ec2KeyName                     a member of a structure
Applications[].Name                      that member of every item of a list
ec2Configuration[0].imageType            of the first item
settings[name=containerInsights].value   of the item whose name is containerInsights
"""

from __future__ import annotations

from typing import Any


def members(path: str) -> list[str]:
    """The names along a path, without its brackets."""
    return [step.partition("[")[0] for step in path.split(".")]


def get(document: Any, path: str) -> Any:
    """None if any part of the path is missing."""
    if not path or document is None:
        return document
    member, selector, rest = _first_step(path)
    found = document.get(member)
    if selector is None or found is None:
        return get(found, rest)
    if not selector:
        return [get(item, rest) for item in found]
    return get(_select(found, selector), rest)


def put(document: dict[str, Any], path: str, value: Any) -> None:
    """Make whatever is missing along the path."""
    member, selector, rest = _first_step(path)
    if not rest:
        document[member] = value
    elif selector is None:
        put(document.setdefault(member, {}), rest, value)
    elif not selector:
        for item, one in zip(document.setdefault(member, [{} for _ in value]), value, strict=True):
            put(item, rest, one)
    else:
        items = document.setdefault(member, [])
        if _select(items, selector) is None:
            items.append(_pattern(selector))
        put(_select(items, selector), rest, value)


def _first_step(path: str) -> tuple[str, str | None, str]:
    step, _, rest = path.partition(".")
    member, bracket, selector = step.partition("[")
    return member, selector.removesuffix("]") if bracket else None, rest


def _pattern(selector: str) -> dict[str, str]:
    key, equals, value = selector.partition("=")
    return {key: value} if equals else {}


def _select(items: list[Any], selector: str) -> Any:
    return next((item for item in items if _pattern(selector).items() <= item.items()), None)
