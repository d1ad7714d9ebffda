"""Gets and sets values in AWS requests and responses by path. The paths have these forms:

computeResources.maxvCpus                a member of a structure
Applications[].Name                      that member of every item of a list
ec2Configuration[0].imageType            of the first item
settings[name=containerInsights].value   of the item whose name is containerInsights
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def split_path_into_keys(path: str) -> Iterator[tuple[str, str | None]]:
    """Yield each member name in a path, with the key by which the path selects a list item of that member, or None."""
    while path:
        member, selector, path = _split_first_path_segment(path)
        yield member, next(iter(_parse_list_item_selector(selector or "")), None)


def get_at_path(document: Any, path: str) -> Any:
    """Return the value at a path, or None if any part of the path is missing."""
    if not path or document is None:
        return document
    member, selector, rest = _split_first_path_segment(path)
    found = document.get(member)
    if selector is None or found is None:
        return get_at_path(found, rest)
    if not selector:
        return [get_at_path(item, rest) for item in found]
    return get_at_path(_select_list_item(found, selector), rest)


def set_at_path(document: dict[str, Any], path: str, value: Any) -> None:
    """Set the value at a path, creating any missing structures and list items."""
    member, selector, rest = _split_first_path_segment(path)
    if not rest:
        document[member] = value
    elif selector is None:
        set_at_path(document.setdefault(member, {}), rest, value)
    elif not selector:
        for item, one in zip(document.setdefault(member, [{} for _ in value]), value, strict=True):
            set_at_path(item, rest, one)
    else:
        items = document.setdefault(member, [])
        if _select_list_item(items, selector) is None:
            items.append(_parse_list_item_selector(selector))
        set_at_path(_select_list_item(items, selector), rest, value)


def _split_first_path_segment(path: str) -> tuple[str, str | None, str]:
    step, _, rest = path.partition(".")
    member, bracket, selector = step.partition("[")
    return member, selector.removesuffix("]") if bracket else None, rest


def _parse_list_item_selector(selector: str) -> dict[str, str]:
    key, equals, value = selector.partition("=")
    return {key: value} if equals else {}


def _select_list_item(items: list[Any], selector: str) -> Any:
    return next((item for item in items if _parse_list_item_selector(selector).items() <= item.items()), None)
