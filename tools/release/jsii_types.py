"""Describes Python classes as jsii types, in such a way that jsii-docgen turns them back into the same Python."""

import inspect
import re
import typing
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal

from release.api import Member, Parameter, PublicClass, own_classes, spell
from release.project import ReleaseError

Json = dict[str, Any]

_PRIMITIVES = {str: "string", Path: "string", bool: "boolean", int: "number", float: "number", Any: "any"}
_USUAL = {"scope": "The construct, stack or app that it belongs to.", "id": "Unique within the scope."}


class JsiiTypes:
    def __init__(self, assembly: str, api: Sequence[PublicClass]) -> None:
        self._assembly = assembly
        self._own = {public.type: f"{assembly}.{public.name}" for public in api}
        self.by_fqn: dict[str, Json] = {}
        for public in api:
            self._add(public.name, self._enum(public) if public.kind == "enum" else self._class(public))

    def _add(self, name: str, description: Json) -> str:
        fqn = f"{self._assembly}.{name}"
        if fqn in self.by_fqn:
            raise ReleaseError(f"the listing needs the name {name} for keyword arguments: rename that class")
        self.by_fqn[fqn] = {"assembly": self._assembly, "fqn": fqn, "name": name, **description}
        return fqn

    def _enum(self, public: PublicClass) -> Json:
        members = [{"name": member.name} for member in public.members if member.kind == "constant"]
        return {"kind": "enum", "docs": _docs(public.doc), "members": members}

    def _class(self, public: PublicClass) -> Json:
        """Dataclasses too: unlike a jsii struct, they take positional arguments and have methods."""
        base = next(one for one in public.type.__mro__ if one not in own_classes(public.type))
        methods = [member for member in public.members if member.kind.endswith("method")]
        description: Json = {
            "kind": "class",
            "docs": _docs(public.doc, f"It is a `{base.__name__}`." if public.kind == "exception" else ""),
            "interfaces": [self._fqn(one) for one in _interfaces(public.type) if one not in _interfaces(base)],
            "methods": [self._method(public, member) for member in methods],
            "properties": [self._property(member) for member in public.members if member not in methods],
        }
        if hasattr(base, "__jsii_type__"):
            description["base"] = self._fqn(base)
        if public.kind != "exception":
            description["initializer"] = self._callable(public.parameters, public.name, f"{public.name}Props")
        return description

    def _method(self, owner: PublicClass, member: Member) -> Json:
        name = _camel_case(member.name)
        method = {"name": name, "docs": _docs(member.doc), "static": member.kind == "static method"}
        bundle = f"{owner.name}{name[0].upper()}{name[1:]}Options"
        method |= self._callable(member.parameters, f"{owner.name}.{member.name}", bundle)
        return method if member.type is NoneType else {**method, "returns": self._value(member.type)}

    def _property(self, member: Member) -> Json:
        described = {"docs": _docs(member.doc, _lost_in_jsii(member.type)), "immutable": True}
        if member.kind == "constant":
            described |= {"name": member.name, "static": True, "const": True}
        return {"name": _camel_case(member.name), **described, **self._value(member.type)}

    def _callable(self, parameters: Sequence[Parameter], owner: str, bundle_name: str) -> Json:
        described = [self._parameter(one) for one in parameters]
        if any(_is_struct(one.type) for one in parameters):
            # jsii-docgen spreads a struct's fields among the parameters, but one level only. So that `vpc_subnets`
            # stays `vpc_subnets`, it has to be a field itself.
            first = [one.kind is inspect.Parameter.KEYWORD_ONLY or _is_struct(one.type) for one in parameters].index(
                True
            )
            described, bundled = described[:first], described[first:]
            struct = {
                "kind": "interface",
                "datatype": True,
                "docs": _docs(f"The keyword arguments of `{owner}`. Pass them to it: Python has no `{bundle_name}`."),
                "properties": [{**one, "abstract": True, "immutable": True} for one in bundled],
            }
            optional = all(one["optional"] for one in bundled)
            described.append({"name": "props", "type": {"fqn": self._add(bundle_name, struct)}, "optional": optional})
        return {"parameters": described, "variadic": any(one.get("variadic") for one in described)}

    def _parameter(self, parameter: Parameter) -> Json:
        note = _lost_in_jsii(parameter.type)
        if parameter.kind is inspect.Parameter.VAR_KEYWORD:
            note = f"Any further keyword arguments, as `**{parameter.name}`."
        default = parameter.default_doc or parameter.default
        # The table of parameters shows nothing but the summary.
        docs = _docs(parameter.doc or (f"Default: {default}." if default else _USUAL.get(parameter.name, "")), note)
        if default:
            docs["default"] = default
        described = {"name": _camel_case(parameter.name), "docs": docs, "type": self._value(parameter.type)["type"]}
        if parameter.kind is inspect.Parameter.VAR_POSITIONAL:
            return {**described, "variadic": True}
        return {**described, "optional": not parameter.required}

    def _value(self, annotation: Any) -> Json:
        choices = list(_choices(annotation))
        references: list[Json] = []
        for reference in (self._reference(choice) for choice in choices if choice is not NoneType):
            if reference not in references:
                references.append(reference)
        merged = references[0] if len(references) == 1 else {"union": {"types": references}}
        return {"type": merged, "optional": NoneType in choices}

    def _reference(self, annotation: Any) -> Json:
        if annotation in _PRIMITIVES:
            return {"primitive": _PRIMITIVES[annotation]}
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if isinstance(origin, type) and issubclass(origin, Collection):
            kind, element = ("map", arguments[1]) if issubclass(origin, Mapping) else ("array", arguments[0])
            return {"collection": {"kind": kind, "elementtype": self._value(element)["type"]}}
        return {"fqn": self._fqn(annotation)}

    def _fqn(self, cls: Any) -> str:
        # Not getattr: a private subclass of a CDK class would pass for its base.
        fqn = self._own.get(cls) or getattr(cls, "__dict__", {}).get("__jsii_type__")
        if not fqn or (cls not in self._own and not cls.__module__.startswith(("aws_cdk", "constructs"))):
            raise ReleaseError(f"the public API uses {spell(cls)}, which jsii does not know: export it in __all__")
        return str(fqn)


def _choices(annotation: Any) -> Iterator[Any]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, UnionType):
        for argument in arguments:
            yield from _choices(argument)
    elif origin is Literal:
        yield from map(type, arguments)
    else:
        yield annotation


def _is_struct(annotation: Any) -> bool:
    choices = [choice for choice in _choices(annotation) if choice is not NoneType]
    return len(choices) == 1 and hasattr(choices[0], "__jsii_name_mapping__")


def _interfaces(cls: type) -> list[type]:
    return list(dict.fromkeys(getattr(cls, "__jsii_ifaces__", None) or []))


def _lost_in_jsii(annotation: Any) -> str:
    """jsii has neither literals nor paths."""
    exact = spell(annotation).removesuffix(" | None")
    return f"Its exact type is `{exact}`." if re.search(r"\b(Literal|Path)\b", exact) else ""


def _docs(text: str, note: str = "") -> Json:
    """The first paragraph is the summary, which goes into a table's cell and so must be one line."""
    first, *rest = [paragraph for paragraph in (*text.split("\n\n"), note) if paragraph] or [""]
    docs = {"summary": " ".join(first.split()), "remarks": "\n\n".join(rest)}
    return {name: value for name, value in docs.items() if value}


def _camel_case(name: str) -> str:
    """jsii's spelling, by which a member is known to override one of CDK's."""
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), name)
