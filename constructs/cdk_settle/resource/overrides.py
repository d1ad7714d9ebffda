"""Makes CDK's escape hatches count for the `cdk-settle` command, and checks them like any prop."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from aws_cdk import CfnResource
from constructs import Construct

from cdk_settle_handlers.cloudformation.protocol import CONTINUATIONS_KEY, RECONCILE_KEY, WAITER_KEY
from cdk_settle_handlers.model.fields import Model, wire_name
from cdk_settle_handlers.model.resource import FORMAT_KEY, METADATA_KEY
from cdk_settle_handlers.model.types import Values
from cdk_settle_handlers.model.unknown import is_known

from ..props.errors import InvalidProps
from ..props.tokens import is_intrinsic, with_unknown_tokens

_ENVELOPE = ("ServiceToken", "ServiceTimeout", WAITER_KEY, RECONCILE_KEY, CONTINUATIONS_KEY)


class OverrideTrackingResource(CfnResource):
    """Repeats each override of a property in the Metadata, which is where the command reads a declaration."""

    def __init__(
        self, scope: Construct, type_name: str, properties: Values, on_override: Callable[[str, Any], None]
    ) -> None:
        self.overrides: dict[str, Any] = {}
        """As one tree, in which None removes a key."""
        self._on_override = on_override
        super().__init__(scope, "Resource", type=type_name, properties=properties)

    def __setattr__(self, name: str, value: Any) -> None:
        """An L1 construct has an attribute for each property. Here Python would store one that nothing reads."""
        if not (name.startswith(("_", "overrides")) or hasattr(type(self), name)):
            raise InvalidProps(
                f"{self.node.path}: {name} cannot be set as an attribute, since this is a custom resource. Give the "
                f"construct that prop, or call add_property_override({wire_name(name)!r}, ...)"
            )
        super().__setattr__(name, value)

    def add_override(self, path: str, value: Any) -> None:
        """CDK's other ways to override or delete a property all end here."""
        super().add_override(path, value)
        section, _, within = path.partition(".")
        if section != "Properties":
            return
        for where, override in [(within, value)] if within else value.items() if isinstance(value, Mapping) else ():
            if where.partition(".")[0] not in _ENVELOPE:
                name = self._mirror(where, override)
                self._on_override(name, self.overrides[name])

    def override(self, name: str, value: Any) -> None:
        """For the construct itself, which needs no telling."""
        super().add_override(f"Properties.{name}", value)
        self._mirror(name, value)

    def _mirror(self, path: str, value: Any) -> str:
        """Returns the name of the property that the path leads into."""
        super().add_override(f"Metadata.{METADATA_KEY}.{path}", value)
        keys = [key.replace("\\.", ".") for key in re.split(r"(?<!\\)\.", path)]
        self.overrides = _placed(self.overrides, keys, value)
        return keys[0]


def _placed(tree: Any, keys: list[str], override: Any) -> Any:
    """As CDK keeps overrides: a later one takes the place of what is at its own path, and leaves the rest."""
    if not keys:
        return override
    tree = tree if isinstance(tree, Mapping) else {}
    return {**tree, keys[0]: _placed(tree.get(keys[0]), keys[1:], override)}


def resolve_overrides(resource: OverrideTrackingResource) -> dict[str, Any]:
    """The overrides, with their tokens resolved. CDK would drop the keys that are to be removed."""

    def resolve(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: resolve(item) for key, item in value.items()}
        return value if is_known(with_unknown_tokens(value)) else resource.stack.resolve(value)

    return {name: resolve(value) for name, value in resource.overrides.items()}


def merge_overrides(wire: Any, overrides: Any) -> Any:
    """The properties as CDK renders them. Both are resolved. A key that is a number picks an item of a list."""
    if not isinstance(overrides, Mapping) or is_intrinsic(overrides):
        return overrides
    result: Any = copy.copy(wire) if isinstance(wire, list | dict) and not is_intrinsic(wire) else {}
    if isinstance(result, list) and all(key.isdigit() and int(key) <= len(result) for key in overrides):
        return list(merge_overrides({str(index): item for index, item in enumerate(result)}, overrides).values())
    result = result if isinstance(result, dict) else {}
    for key, override in overrides.items():
        result[key] = merge_overrides(result.get(key), override)
    return {key: value for key, value in result.items() if value is not None}


def unknown_key_problems(model: type[Model], wire: Any, overrides: Any, path: str = "") -> Iterator[str]:
    """The keys that the handler would pass over, at any depth. Removing one is as much a slip as setting one."""
    if isinstance(wire, list):
        for index, item in enumerate(wire):
            within = overrides.get(str(index)) if isinstance(overrides, Mapping) else None
            yield from unknown_key_problems(model, item, within, f"{path}{index}.")
    elif isinstance(wire, Mapping) and not is_intrinsic(wire):
        overrides = overrides if isinstance(overrides, Mapping) else {}
        fields = {one.wire_name: one for one in model.fields.values()}
        for key in {**wire, **overrides}:
            if key in fields and (record := fields[key].record):
                yield from unknown_key_problems(record, wire.get(key), overrides.get(key), f"{path}{key}.")
            elif key not in fields and path + key != FORMAT_KEY:
                by_lower_case = {name.lower(): name for name in fields}
                (nearest,) = get_close_matches(key.lower(), by_lower_case, n=1, cutoff=0)
                yield (
                    f"the override of {path + key!r} names no property, so nothing would read it. "
                    f"The nearest is {path + by_lower_case[nearest]!r}"
                )
