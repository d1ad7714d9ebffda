"""Checks all of a stack's Updates before the first one writes, as far as the template's literal values allow.

Each Update also checks itself, but by then another may have shrunk or replaced its resource. A resource that has had
no Update also gets no rollback.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..kinds import KINDS
from ..model.resource import PROPERTIES_METADATA_KEY, ResourceModel
from ..runtime.decision import WriteTrigger
from ..runtime.manager import AnyResourceManager
from ..runtime.plan import fields_forcing_replacement
from ..runtime.replacement import check_old_resource_may_be_deleted
from ..runtime.run import ResourceRequest
from ..runtime.selection import select_changes_to_apply
from .stacks import CloudFormationStacks
from .waiter import CustomResourceEvent

_PROPERTIES_THAT_ALLOW_REPLACEMENT = {
    ResourceModel.adopt.cfn_property_name,
    ResourceModel.allow_replacement_of.cfn_property_name,
}
_INTRINSIC_FUNCTION = re.compile(r'\{"(Ref|Fn::\w+)":')


def managers_of_updated_resources(
    checker: AnyResourceManager, stacks: CloudFormationStacks, event: CustomResourceEvent
) -> Iterator[AnyResourceManager]:
    """A manager for each resource in which the new template changes a plain value.

    AWS does not say which template GetTemplate gives during an update. If it is the earlier one, there are none.
    """
    properties, old = event["ResourceProperties"], event.get("OldResourceProperties", {})
    digests, deployed_digests = properties.get("Digests", {}), old.get("Digests", {})
    ids = [one for one in properties.get("Resources", []) if not old or digests.get(one) != deployed_digests.get(one)]
    held = [
        one for one in stacks.current_resources(event["StackId"]) if one.type in KINDS and one.owner.logical_id in ids
    ]
    resources = stacks.template(event["StackId"]).get("Resources", {}) if held else {}
    for one in (one for one in held if one.owner.logical_id in resources):
        kind, resource = KINDS[one.type].manager, resources[one.owner.logical_id]
        deployed = stacks.metadata(one.owner).get(PROPERTIES_METADATA_KEY, {})
        declared = resource.get("Metadata", {}).get(PROPERTIES_METADATA_KEY, {})
        plain = {key: value for key, value in declared.items() if not _has_intrinsic_function(value)}
        before = kind.model.decode_leniently(deployed)
        after = kind.model.decode_leniently({key: value for key, value in deployed.items() if key in declared} | plain)
        # An unresolved value could allow what the deployed value would not, so such an update is not checked here.
        is_undecidable = (
            "{{resolve:" in json.dumps(declared)
            or (declared.keys() - plain.keys()) & _PROPERTIES_THAT_ALLOW_REPLACEMENT
        )
        if after != before and kind.model.is_id(one.physical_id) and not is_undecidable:
            retains = resource.get("UpdateReplacePolicy") == "Retain"
            request = ResourceRequest(
                checker.request.id, one.owner, after, one.physical_id, before, retains_on_replacement=retains
            )
            yield kind(replace(checker.run, request=request))


def check_update_is_safe(manager: AnyResourceManager) -> None:
    live = manager.describe_one(str(manager.request.physical_id))
    if (
        live is None
        or live.is_deleting_or_deleted
        or manager.desired.adopt
        or not manager.request.owner.owns(live.tags)
    ):
        return
    if forcing := fields_forcing_replacement(manager, live):
        check_old_resource_may_be_deleted(manager, live, forcing)
    else:
        select_changes_to_apply(
            manager, live, WriteTrigger.UPDATE, among=lambda change: change.destructive_effect is not None
        )


def _has_intrinsic_function(value: Any) -> bool:
    return bool(_INTRINSIC_FUNCTION.search(json.dumps(value)))
