"""The tables of where each field stands in AWS's API, and of how much of that API the fields cover."""

from collections.abc import Iterator, Sequence
from typing import Any

from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model import api
from cdk_settle_handlers.model.bindings import Call, From, Hook, To
from cdk_settle_handlers.model.fields import Field
from cdk_settle_handlers.model.resource import RENAME, ResourceModel
from manual.api_members import Survey


def bindings(kind: str) -> Iterator[Sequence[str]]:
    """The fields of the resource, then those of each record."""
    yield ["Field", "Meaning", "In the create call", "Reads back from", "A change"]
    fields = [field for field in _model(kind).fields.values() if not field.steers]
    named = {field: field.name for field in fields}
    for field in fields:
        for holder in (field, *field.descendants()):
            for inner in holder.record.fields.values() if holder.record else ():
                named.setdefault(inner, f"{named[holder]}.{inner.name}")
    for field, name in named.items():
        doc = f"{field.doc} Masked in logs and messages." if field.secret else field.doc
        read = "AWS does not tell" if field.write_only else _place(field.read, sent=False)
        yield [f"`{name}`", doc, _place(field.create, sent=True), read, _change(field)]


def coverage(_: str) -> Iterator[Sequence[str]]:
    yield ["Create call", "Current fields", "Offered"]
    for kind in ("ecs", "batch", "emr"):
        survey = Survey(_model(kind))
        offered = list(survey.current_create_fields().values())
        yield [f"`{survey.members.create}`", str(len(offered)), str(sum(offered))]


def _model(kind: str) -> type[ResourceModel]:
    models = (KINDS[type_name].model for type_name in KINDS)
    return next(model for model in models if f".{kind}_" in model.__module__)


def _place(binding: To | From | Hook | None, *, sent: bool) -> str:
    if isinstance(binding, Hook):
        place = binding.create if sent else binding.read
        return f"{_place(place, sent=sent)}, by `{binding.name}`" if place else f"By `{binding.name}`"
    if isinstance(binding, From) and binding.operation:
        return f"`{binding.path}` of {binding.operation}"
    return f"`{binding.path}`" if binding else "Sent by an update"


def _change(field: Field[Any]) -> str:
    update = field.update
    if update is None:
        return "With its record"
    if update is RENAME or not isinstance(update, Call | Hook):
        return "Replaces"
    how = ", ".join(api.calls_of(field)) or "In place"
    return f"{how}. Replaces {field.replaces.when}" if field.replaces else how
