"""The reference tables of a public class."""

from collections.abc import Iterator, Sequence

from cdk_settle_handlers.batch.spec import EC2, FARGATE, UNMANAGED
from cdk_settle_handlers.batch.spec import SPEC as BATCH
from cdk_settle_handlers.engine.spec import Sometimes, Spec
from release.api import Parameter, PublicClass, public_api, spell

_CAPACITY = {"BatchFargateEnvironment": FARGATE, "BatchEc2Environment": EC2, "BatchUnmanagedEnvironment": UNMANAGED}
_DECIDED_BY = {"vpc": "vpc_subnets", "instance_role": "instance_profile"}
"""Arguments that reach the spec only through another."""


def props(name: str) -> Iterator[Sequence[str]]:
    public = _find(name)
    spec: Spec | None = getattr(public.type, "_spec", None)
    yield ["Prop", "Type", "Meaning", "Default", *(["A change"] if spec else [])]
    for parameter in public.parameters:
        if parameter.name not in ("scope", "id"):
            kind = spell(parameter.type).removesuffix(" | None")
            default = "Required" if parameter.required else (parameter.default_doc or parameter.default or "")
            change = [_change(public, spec, parameter)] if spec else []
            yield [f"`{parameter.name}`", f"`{kind}`", parameter.doc, default.rstrip("."), *change]


def members(name: str) -> Iterator[Sequence[str]]:
    yield ["Member", "Meaning"]
    for member in sorted(_find(name).members, key=lambda one: (one.kind != "property", one.name)):
        arguments = f"({', '.join(one.name for one in member.parameters)})" if "method" in member.kind else ""
        yield [f"`{member.name}{arguments}`", member.doc.partition("\n\n")[0]]


def _find(name: str) -> PublicClass:
    return next(public for public in public_api() if public.name == name)


def _change(public: PublicClass, spec: Spec, parameter: Parameter) -> str:
    if parameter.name == spec.name_prop:
        return "Replaces; removing it does not"
    label = _DECIDED_BY.get(parameter.name, parameter.name)
    prop = next((one for one in spec.props if one.label == label), None)
    if prop is None or prop.steers:
        return "Never replaces"
    if not isinstance(prop.replaces, Sometimes):
        return "Replaces" if prop.replaces else "In place"
    if spec is BATCH and _CAPACITY[public.name] != EC2:
        # Only on EC2 does it hang on other props, so for the rest the spec can be asked outright.
        values = {**spec.salvage({}), "capacity": _CAPACITY[public.name], prop.name: True}
        if prop.create_only_part(values) is None or (public.name, prop.name) == (
            "BatchUnmanagedEnvironment",
            "service_role",
        ):
            return "In place"
        if prop.name == "spot":
            return "Replaces"
    return f"Replaces {prop.replaces.when}".strip()
