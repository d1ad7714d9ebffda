"""Tracks property overrides, so that the `cdk-settle` command sees them and synth checks them like props."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from aws_cdk import CfnResource
from constructs import Construct

from cdk_settle_handlers.cloudformation.protocol import (
    FORCE_UPDATE_PROPERTY,
    STATE_MACHINE_ARN_PROPERTY,
    TIMEOUT_CONTINUATION_COUNT_PROPERTY,
)
from cdk_settle_handlers.model.fields import SettingsModel, to_cfn_property_name
from cdk_settle_handlers.model.resource import FORMAT_VERSION_PROPERTY, PROPERTIES_METADATA_KEY
from cdk_settle_handlers.model.types import ValuesByName
from cdk_settle_handlers.model.unknown import is_fully_resolved

from ..props.errors import InvalidProps
from ..props.tokens import is_intrinsic_function, replace_tokens_with_unknown

_PROPERTY_NAMES_RESERVED_FOR_PROVIDER = (
    "ServiceToken",
    "ServiceTimeout",
    STATE_MACHINE_ARN_PROPERTY,
    FORCE_UPDATE_PROPERTY,
    TIMEOUT_CONTINUATION_COUNT_PROPERTY,
)


class OverrideTrackingResource(CfnResource):
    """A custom resource that copies each property override into Metadata, where the command reads declarations."""

    def __init__(
        self, scope: Construct, type_name: str, properties: ValuesByName, on_override: Callable[[str, Any], None]
    ) -> None:
        self.overrides: dict[str, Any] = {}
        """All property overrides, as one nested dict in which None removes a key."""
        self._on_override = on_override
        super().__init__(scope, "Resource", type=type_name, properties=properties)

    def __setattr__(self, name: str, value: Any) -> None:
        """Refuse to set a property as an attribute, as an L1 construct allows.

        Python would store the value, and nothing would read it.
        """
        if not (name.startswith(("_", "overrides")) or hasattr(type(self), name)):
            raise InvalidProps(
                f"{self.node.path}: {name} cannot be set as an attribute, since this is a custom resource. Give the "
                f"construct that prop, or call add_property_override({to_cfn_property_name(name)!r}, ...)"
            )
        super().__setattr__(name, value)

    def add_override(self, path: str, value: Any) -> None:
        """Every CDK method that overrides or deletes a property calls this method."""
        super().add_override(path, value)
        section, _, within = path.partition(".")
        if section != "Properties":
            return
        for where, override in [(within, value)] if within else value.items() if isinstance(value, Mapping) else ():
            if where.partition(".")[0] not in _PROPERTY_NAMES_RESERVED_FOR_PROVIDER:
                name = self._copy_override_to_metadata(where, override)
                self._on_override(name, self.overrides[name])

    def override_property_without_notifying_construct(self, name: str, value: Any) -> None:
        """Override a property on behalf of the owning construct, without calling `on_override`."""
        super().add_override(f"Properties.{name}", value)
        self._copy_override_to_metadata(name, value)

    def _copy_override_to_metadata(self, path: str, value: Any) -> str:
        """Copy an override into Metadata, and return the name of the top-level property that the override changes."""
        super().add_override(f"Metadata.{PROPERTIES_METADATA_KEY}.{path}", value)
        keys = [key.replace("\\.", ".") for key in re.split(r"(?<!\\)\.", path)]
        self.overrides = _with_override_at_path(self.overrides, keys, value)
        return keys[0]


def _with_override_at_path(tree: Any, keys: list[str], override: Any) -> Any:
    """Return the tree with an override at the path `keys`.

    As in CDK, the override replaces only what is at that path.
    """
    if not keys:
        return override
    tree = tree if isinstance(tree, Mapping) else {}
    return {**tree, keys[0]: _with_override_at_path(tree.get(keys[0]), keys[1:], override)}


def resolve_tokens_in_overrides(resource: OverrideTrackingResource) -> dict[str, Any]:
    """Resolve the tokens in a resource's overrides.

    Unlike `Stack.resolve`, this function keeps keys whose value is None.
    """

    def resolve(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: resolve(item) for key, item in value.items()}
        return value if is_fully_resolved(replace_tokens_with_unknown(value)) else resource.stack.resolve(value)

    return {name: resolve(value) for name, value in resource.overrides.items()}


def merge_property_overrides(wire: Any, overrides: Any) -> Any:
    """Apply resolved overrides to resolved properties, as CDK does. A numeric key selects an item of a list."""
    if not isinstance(overrides, Mapping) or is_intrinsic_function(overrides):
        return overrides
    result: Any = copy.copy(wire) if isinstance(wire, list | dict) and not is_intrinsic_function(wire) else {}
    if isinstance(result, list) and all(key.isdigit() and int(key) <= len(result) for key in overrides):
        return list(
            merge_property_overrides({str(index): item for index, item in enumerate(result)}, overrides).values()
        )
    result = result if isinstance(result, dict) else {}
    for key, override in overrides.items():
        result[key] = merge_property_overrides(result.get(key), override)
    return {key: value for key, value in result.items() if value is not None}


def unknown_override_key_errors(model: type[SettingsModel], wire: Any, overrides: Any, path: str = "") -> Iterator[str]:
    """Report each override, at any depth, that sets or removes a key which the model does not have."""
    if isinstance(wire, list):
        for index, item in enumerate(wire):
            within = overrides.get(str(index)) if isinstance(overrides, Mapping) else None
            yield from unknown_override_key_errors(model, item, within, f"{path}{index}.")
    elif isinstance(wire, Mapping) and not is_intrinsic_function(wire):
        overrides = overrides if isinstance(overrides, Mapping) else {}
        fields = {one.cfn_property_name: one for one in model.fields.values()}
        for key in {**wire, **overrides}:
            if key in fields and (record := fields[key].nested_model_class):
                yield from unknown_override_key_errors(record, wire.get(key), overrides.get(key), f"{path}{key}.")
            elif key not in fields and path + key != FORMAT_VERSION_PROPERTY:
                by_lower_case = {name.lower(): name for name in fields}
                (nearest,) = get_close_matches(key.lower(), by_lower_case, n=1, cutoff=0)
                yield (
                    f"the override of {path + key!r} names no property, so nothing would read it. "
                    f"The nearest is {path + by_lower_case[nearest]!r}"
                )
