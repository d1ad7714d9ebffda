"""The reference tables of a public class."""

import re
from collections.abc import Iterator, Sequence

from cdk_settle_handlers.kinds.batch_environment.model import ComputeEnvironmentModel
from cdk_settle_handlers.kinds.batch_environment.rules import EC2, FARGATE, MANAGED_INSTANCES, UNMANAGED
from cdk_settle_handlers.model.bindings import REPLACES, ReplacesIf
from cdk_settle_handlers.model.resource import RENAME, ResourceModel
from release.api import Parameter, PublicClass, public_api, spell

_SETTLED = {
    "BatchFargateEnvironment": ComputeEnvironmentModel(capacity=FARGATE),
    "BatchEksEnvironment": ComputeEnvironmentModel(capacity=EC2, eks_cluster="any"),
    "BatchManagedInstancesEnvironment": ComputeEnvironmentModel(capacity=MANAGED_INSTANCES),
    "BatchUnmanagedEnvironment": ComputeEnvironmentModel(capacity=UNMANAGED),
}
"""The environments in which no other prop decides whether a change replaces, so that the model can be asked."""
_DECIDED_BY = {"vpc": "vpc_subnets", "kubernetes_version": "images"}
"""Arguments that reach the model only through another."""
_SAID_BY_THE_COLUMN = r"\s+Changing\s+it\s+replaces\s+the\s+\w+\."
_SPECIAL = {
    "instance_role": "Replaces only if instance_profile changes too",
    "instance_options": "Replaces if fips_enabled changes",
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
            meaning = re.sub(_SAID_BY_THE_COLUMN, "", parameter.doc) if model else parameter.doc
            yield [f"`{parameter.name}`", f"`{kind}`", meaning, default.rstrip("."), *change]


def members(name: str) -> Iterator[Sequence[str]]:
    yield ["Member", "Meaning"]
    listed = (one for one in _find(name).members if one.name != "PROPERTY_INJECTION_ID")
    for member in sorted(listed, key=lambda one: (one.kind != "property", one.name)):
        arguments = f"({', '.join(one.name for one in member.parameters)})" if "method" in member.kind else ""
        yield [f"`{member.name}{arguments}`", member.doc.partition("\n\n")[0]]


def _find(name: str) -> PublicClass:
    return next(public for public in public_api() if public.name == name)


def _change(public: PublicClass, model: type[ResourceModel], parameter: Parameter) -> str:
    settled = _SETTLED.get(public.name)
    if settled and parameter.name == "instance_role":
        return "In place"
    if parameter.name in _SPECIAL:
        return _SPECIAL[parameter.name]
    label = _DECIDED_BY.get(parameter.name, parameter.name)
    fields = [one for one in model.fields.values() if one.label == label]
    # Managed Instances have fields of their own for some props, and those come last.
    applying = [one for one in fields if settled and one.applies and one.applies(settled)]
    field = next(iter(applying[-1:] or fields), None)
    if field is None or field.is_provider_option:
        return "Never replaces"
    if field.update is RENAME:
        return "Replaces; removing it does not"
    if field.replaces is None:
        return "Replaces" if field.update is REPLACES else "In place"
    if settled and settled.capacity == UNMANAGED:
        return "In place"  # It always has a role of its own, and has no instances.
    if settled and isinstance(field.replaces, ReplacesIf):
        return "Replaces" if field.replaces.condition(settled) else "In place"
    return f"Replaces {field.replaces.when.removeprefix('on Fargate, or ')}"
