"""`ignore_changes` names the props that something else manages once the resource exists."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .bindings import ReplacesIf, UpdateCall
from .fields import Field, Hook
from .unknown import is_known

if TYPE_CHECKING:
    from .resource import ResourceModel


def ignored_fields(model: ResourceModel) -> list[str]:
    if not (model.ignore_changes and is_known(model.ignore_changes)):
        return []
    return [name for name, one in model.fields.items() if one.prop in model.ignore_changes and can_ignore(model, one)]


def can_ignore(model: ResourceModel, one: Field[Any]) -> bool:
    is_fixed = isinstance(one.replaces, ReplacesIf) and one.replaces.condition(model)
    is_in_place = isinstance(one.update, UpdateCall | Hook) and one.name != model.name_field and not is_fixed
    # CloudFormation would delete a subnet, group or role that only the live resource still names.
    is_free = one.ignorable and not (one.write_only or one.used_by_running_work)
    return is_in_place and is_free and (one.applies is None or one.applies(model))


def problems(model: ResourceModel) -> Iterator[str]:
    if not is_known(model.ignore_changes):
        yield "ignore_changes has a token, but must list the names of props as plain text"
        return
    if not model.ignore_changes:
        return
    allowed = sorted({one.prop for one in model.fields.values() if can_ignore(model, one)})
    for name in (one for one in model.ignore_changes if one not in allowed):
        if any(one.prop == name for one in model.fields.values()):
            why = f"that is no setting of this {model.noun} that something else can manage in place"
        else:
            from difflib import get_close_matches  # A cold start need not pay for it.

            nearest = "".join(f" (did you mean {one!r}?)" for one in get_close_matches(name.lower(), allowed, n=1))
            why = f"there is no such prop{nearest}"
        yield f"ignore_changes names {name!r}, but {why}. Choose from {', '.join(allowed)}"
