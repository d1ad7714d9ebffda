"""The checks of one resource that can run only after aspects, when tokens can be resolved."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping

from cdk_settle_handlers.model.resource import ForbiddableAction, ResourceModel
from cdk_settle_handlers.model.types import ValuesByName

from ..props.tokens import SECURE_DYNAMIC_REFERENCE_PATTERN

MAX_RESOURCE_PROPERTIES_BYTES = 100_000
"""The size limit for a resource's properties.

An Update carries both old and new properties, and Step Functions accepts 256 KiB of input.
"""

_DESCRIPTION_BY_FORBIDDABLE_ACTION = {
    ForbiddableAction.ADOPTION: "adoption",
    ForbiddableAction.REPLACEMENT: "replacement",
    ForbiddableAction.DRAINING: "forced draining",
    ForbiddableAction.DISABLING_TERMINATION_PROTECTION: "lifting protection",
    ForbiddableAction.RECREATING_SERVICE_ROLES: "restoring roles",
}


def forbidden_prop_errors(values: ValuesByName, restricted_props: Mapping[str, ForbiddableAction]) -> Iterator[str]:
    for prop, switch in {"adopt": ForbiddableAction.ADOPTION, **restricted_props}.items():
        if switch in values.get("forbidden", []) and values.get(prop):
            activity = _DESCRIPTION_BY_FORBIDDABLE_ACTION[switch]
            yield f"{prop} is {values[prop]!r}, but the StrictProfile forbids {activity}: remove it, or allow that"


def secret_reference_and_size_errors(
    model: type[ResourceModel], resolved: ValuesByName, secret_advice: str
) -> Iterator[str]:
    """The reasons why the template's properties would not reach the handler intact."""
    given = (prop for prop in model.fields.values() if prop.cfn_property_name in resolved)
    texts = {prop.label: json.dumps(resolved[prop.cfn_property_name]) for prop in given}
    for label, text in texts.items():
        if SECURE_DYNAMIC_REFERENCE_PATTERN.search(text):
            yield (
                f"{label} holds a secure dynamic reference, which CloudFormation does not resolve for a "
                f"custom resource. {secret_advice}"
            )
    if (size := sum(map(len, texts.values()))) > MAX_RESOURCE_PROPERTIES_BYTES:
        yield (
            f"its properties take {size:,} bytes, mostly {max(texts, key=lambda label: len(texts[label]))}, but "
            f"may take at most {MAX_RESOURCE_PROPERTIES_BYTES:,}: move long texts into files on S3"
        )
