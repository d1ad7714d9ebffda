"""The reference tables of a public class."""

from collections.abc import Iterator, Sequence

from cdk_settle_handlers.kinds.batch.rules import EC2, FARGATE, UNMANAGED
from cdk_settle_handlers.model.bindings import REPLACES, ReplacesIf
from cdk_settle_handlers.model.resource import RENAME, ResourceModel
from release.api import Parameter, PublicClass, public_api, spell

_CAPACITY = {"BatchFargateEnvironment": FARGATE, "BatchEc2Environment": EC2, "BatchUnmanagedEnvironment": UNMANAGED}
_DECIDED_BY = {"vpc": "vpc_subnets"}
"""Arguments that reach the model only through another."""
_SPECIAL = {
    "instance_role": "Replaces only if instance_profile changes too",
    "adopt": "Another value lets go of the resource that is held",
}


def props(name: str) -> Iterator[Sequence[str]]:
    public = _find(name)
    model: type[ResourceModel] | None = getattr(public.type, "_model", None)
    yield ["Prop", "Type", "Meaning", "Default", *(["A change"] if model else [])]
    for parameter in public.parameters:
        if parameter.name not in ("scope", "id"):
            kind = spell(parameter.type).removesuffix(" | None")
            default = "Required" if parameter.required else (parameter.default_doc or parameter.default or "")
            change = [_change(public, model, parameter)] if model else []
            yield [f"`{parameter.name}`", f"`{kind}`", parameter.doc, default.rstrip("."), *change]


def members(name: str) -> Iterator[Sequence[str]]:
    yield ["Member", "Meaning"]
    for member in sorted(_find(name).members, key=lambda one: (one.kind != "property", one.name)):
        arguments = f"({', '.join(one.name for one in member.parameters)})" if "method" in member.kind else ""
        yield [f"`{member.name}{arguments}`", member.doc.partition("\n\n")[0]]


def _find(name: str) -> PublicClass:
    return next(public for public in public_api() if public.name == name)


def _change(public: PublicClass, model: type[ResourceModel], parameter: Parameter) -> str:
    if parameter.name in _SPECIAL:
        return _SPECIAL[parameter.name]
    label = _DECIDED_BY.get(parameter.name, parameter.name)
    field = next((one for one in model.fields.values() if one.label == label), None)
    if field is None or field.steers:
        return "Never replaces"
    if field.update is RENAME:
        return "Replaces; removing it does not"
    if field.replaces is None:
        return "Replaces" if field.update is REPLACES else "In place"
    capacity = _CAPACITY.get(public.name)
    if capacity == UNMANAGED:
        return "In place"  # It always has a role of its own, and has no instances.
    if capacity == FARGATE and isinstance(field.replaces, ReplacesIf):
        # Only on EC2 does it hang on other props, so here the model can be asked outright.
        return "Replaces" if field.replaces.condition(model(capacity=capacity)) else "In place"
    return f"Replaces {field.replaces.when.removeprefix('on Fargate, or ')}"
