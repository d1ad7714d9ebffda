"""Supports `ignore_changes`, which lists the props that are managed outside the stack after creation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol

from .bindings import RequiresReplacementIf, UpdateApiCall
from .fields import CustomApiMapping, ResourceField
from .unknown import is_fully_resolved


class SupportsIgnoreChanges(Protocol):
    """The attributes that a resource's model must have to support the `ignore_changes` prop."""

    fields: ClassVar[Mapping[str, ResourceField[Any]]]
    name_field: ClassVar[str]
    type_display_name: ClassVar[str]

    @property
    def ignore_changes(self) -> Sequence[str]: ...


def fields_in_ignore_changes(model: SupportsIgnoreChanges) -> list[str]:
    if not (model.ignore_changes and is_fully_resolved(model.ignore_changes)):
        return []
    return [
        name
        for name, one in model.fields.items()
        if one.prop in model.ignore_changes and can_ignore_changes_to(model, one)
    ]


def can_ignore_changes_to(model: SupportsIgnoreChanges, one: ResourceField[Any]) -> bool:
    is_fixed = isinstance(one.replacement_rule, RequiresReplacementIf) and one.replacement_rule.condition(model)
    is_in_place = (
        isinstance(one.update, UpdateApiCall | CustomApiMapping) and one.name != model.name_field and not is_fixed
    )
    # A role, subnet or security group cannot be ignored: CloudFormation could delete one that is still in use.
    is_free = one.allowed_in_ignore_changes and not (one.write_only or one.used_by_running_jobs)
    return is_in_place and is_free and (one.applies_if is None or one.applies_if(model))


def validate_ignore_changes(model: SupportsIgnoreChanges) -> Iterator[str]:
    if not is_fully_resolved(model.ignore_changes):
        yield "ignore_changes has a token, but must list the names of props as plain text"
        return
    if not model.ignore_changes:
        return
    allowed = sorted({one.prop for one in model.fields.values() if can_ignore_changes_to(model, one)})
    for name in (one for one in model.ignore_changes if one not in allowed):
        if any(one.prop == name for one in model.fields.values()):
            why = f"that is no setting of this {model.type_display_name} that something else can manage in place"
        else:
            from difflib import get_close_matches  # Importing difflib only here shortens the cold start.

            nearest = "".join(f" (did you mean {one!r}?)" for one in get_close_matches(name.lower(), allowed, n=1))
            why = f"there is no such prop{nearest}"
        yield f"ignore_changes names {name!r}, but {why}. Choose from {', '.join(allowed)}"
