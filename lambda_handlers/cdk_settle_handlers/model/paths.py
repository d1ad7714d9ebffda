"""Gets and sets values in AWS requests and responses by path. The paths have these forms:

computeResources.maxvCpus                a member of a structure
Applications[].Name                      that member of every item of a list
ec2Configuration[0].imageType            of the first item
settings[name=containerInsights].value   of the item whose name is containerInsights
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def members(path: str) -> Iterator[tuple[str, str | None]]:
    """Yield each member name in a path, with the key by which the path selects a list item of that member, or None."""
    while path:
        member, selector, path = _split_first_member(path)
        yield member, next(iter(_parse_selector(selector or "")), None)


def get(document: Any, path: str) -> Any:
    """Return the value at a path, or None if any part of the path is missing."""
    if not path or document is None:
        return document
    member, selector, rest = _split_first_member(path)
    found = document.get(member)
    if selector is None or found is None:
        return get(found, rest)
    if not selector:
        return [get(item, rest) for item in found]
    return get(_select_item(found, selector), rest)


def put(document: dict[str, Any], path: str, value: Any) -> None:
    """Set the value at a path, creating any missing structures and list items."""
    member, selector, rest = _split_first_member(path)
    if not rest:
        document[member] = value
    elif selector is None:
        put(document.setdefault(member, {}), rest, value)
    elif not selector:
        for item, one in zip(document.setdefault(member, [{} for _ in value]), value, strict=True):
            put(item, rest, one)
    else:
        items = document.setdefault(member, [])
        if _select_item(items, selector) is None:
            items.append(_parse_selector(selector))
        put(_select_item(items, selector), rest, value)


def _split_first_member(path: str) -> tuple[str, str | None, str]:
    step, _, rest = path.partition(".")
    member, bracket, selector = step.partition("[")
    return member, selector.removesuffix("]") if bracket else None, rest


def _parse_selector(selector: str) -> dict[str, str]:
    key, equals, value = selector.partition("=")
    return {key: value} if equals else {}


def _select_item(items: list[Any], selector: str) -> Any:
    return next((item for item in items if _parse_selector(selector).items() <= item.items()), None)
