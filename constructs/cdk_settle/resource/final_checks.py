"""What can be checked of one resource only at the end of synth, once aspects have run and tokens can be resolved."""

from __future__ import annotations

import json
from collections.abc import Iterator

from cdk_settle_handlers.model.resource import ResourceModel, RestrictedAction
from cdk_settle_handlers.model.types import Values

from ..props.tokens import SECURE_REFERENCE

MAX_PROPERTY_BYTES = 100_000
"""An Update carries the old and the new properties, and Step Functions takes 256 KiB."""

_REFUSED_AT_SYNTH = {
    RestrictedAction.ADOPTION: ("adopt", "adoption"),
    RestrictedAction.DRAINING: ("delete_job_queues", "forced draining"),
    RestrictedAction.RESTORING_ROLES: ("restore_service_role", "restoring roles"),
}


def against_strict_profile(values: Values) -> Iterator[str]:
    for switch, (prop, what) in _REFUSED_AT_SYNTH.items():
        if switch in values.get("forbidden", []) and values.get(prop):
            yield f"{prop} is {values[prop]!r}, but the StrictProfile forbids {what}: remove it, or allow that"


def undeliverable(model: type[ResourceModel], resolved: Values) -> Iterator[str]:
    """Why the properties, as the template has them, would not reach the handler."""
    given = (prop for prop in model.fields.values() if prop.wire_name in resolved)
    texts = {prop.label: json.dumps(resolved[prop.wire_name]) for prop in given}
    for label, text in texts.items():
        if SECURE_REFERENCE.search(text):
            yield (
                f"{label} holds a secure dynamic reference, which CloudFormation does not resolve for a "
                "custom resource. Pass the secret's ARN instead, call secret.grant_read(cluster), and read it "
                "on the cluster; in EMR's configurations, a key of the form EMR.secret@<key> takes such an ARN"
            )
    if (size := sum(map(len, texts.values()))) > MAX_PROPERTY_BYTES:
        yield (
            f"its properties take {size:,} bytes, mostly {max(texts, key=lambda label: len(texts[label]))}, but "
            f"may take at most {MAX_PROPERTY_BYTES:,}: move long texts into files on S3"
        )
