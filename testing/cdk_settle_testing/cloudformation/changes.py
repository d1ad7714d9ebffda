"""Computes the `Changes` of a change set, by comparing a template with a stack."""

from __future__ import annotations

from graphlib import TopologicalSorter

from cdk_settle_testing.cloudformation.records import NESTED_STACK_TYPE, Json, StackResource
from cdk_settle_testing.cloudformation.resource_types.catalog import class_for_resource_type, is_custom_resource_type
from cdk_settle_testing.cloudformation.stack_state import StackState
from cdk_settle_testing.cloudformation.template import Template, referenced_logical_ids
from cdk_settle_testing.errors import ResourceOperationFailed

_REQUIRES_RECREATION_BY_REPLACEMENT_VALUE = {"True": "Always", "Conditional": "Conditionally", "False": "Never"}
_REMOVAL_POLICY_ATTRIBUTES = ("DeletionPolicy", "UpdateReplacePolicy")


def would_template_change_stack(stack: StackState, template: Template) -> bool:
    previous = stack.template
    if previous is None or str(stack.status).endswith("FAILED") or compute_resource_changes(stack, template):
        return True
    return any(getattr(previous, part) != getattr(template, part) for part in ("outputs", "parameters", "tags"))


def compute_resource_changes(stack: StackState, template: Template) -> list[Json]:
    found = [
        _change_set_entry("Remove", old) for name, old in stack.resources.items() if name not in template.resources
    ]
    unknown: set[str] = set()  # These resources get their id or attributes only when the change set is executed.
    for name in TopologicalSorter(template.graph).static_order():
        if name not in stack.resources:
            found.append(_change_set_entry("Add", StackResource(name, template.resources[name]["Type"], {})))
            unknown.add(name)
        elif modification := _describe_resource_modification(stack, template, stack.resources[name], unknown):
            found.append(_change_set_entry("Modify", stack.resources[name]) | modification)
            if modification["Replacement"] != "False" or stack.resources[name].type == NESTED_STACK_TYPE:
                unknown.add(name)
    return [{"Type": "Resource", "ResourceChange": change} for change in found]


def _change_set_entry(action: str, resource: StackResource) -> Json:
    change = {"Action": action, "LogicalResourceId": resource.logical_id, "ResourceType": resource.type}
    return change | ({"PhysicalResourceId": resource.physical_id} if resource.physical_id else {})


def _describe_resource_modification(
    stack: StackState, template: Template, old: StackResource, unknown: set[str]
) -> Json | None:
    definition = template.resources[old.logical_id]
    earlier = stack.template.resources.get(old.logical_id, {}) if stack.template else {}
    written = definition.get("Properties", {})
    try:
        before, after = old.properties, template.resolve_resource(old.logical_id).properties
    except ResourceOperationFailed:
        # The properties refer to a resource that does not exist yet, so compare them unresolved.
        before, after = earlier.get("Properties", {}), written
    replacements = {
        key: "Conditional" for key, value in written.items() if unknown.intersection(referenced_logical_ids(value))
    }
    certain = {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}
    for key in certain | replacements.keys():
        if is_custom_resource_type(stack.emulator, old.type):
            replacements[key] = (
                "Conditional"  # Only a custom resource's provider knows whether an update replaces the resource.
            )
        elif not class_for_resource_type(stack.emulator, old.type).is_create_only(key):
            replacements[key] = "False"
        elif key in certain:
            replacements[key] = "True"
    details: list[Json] = [
        {
            "Target": {
                "Attribute": "Properties",
                "Name": key,
                "RequiresRecreation": _REQUIRES_RECREATION_BY_REPLACEMENT_VALUE[replacement],
            },
            "Evaluation": "Static" if key in certain else "Dynamic",
            "ChangeSource": "DirectModification" if key in certain else "ResourceReference",
        }
        for key, replacement in sorted(replacements.items())
    ]
    details += [
        {"Target": {"Attribute": part}, "Evaluation": "Static", "ChangeSource": "DirectModification"}
        for part in ("Metadata", *_REMOVAL_POLICY_ATTRIBUTES)
        if earlier.get(part) != definition.get(part)
    ]
    if not details:
        return None
    return {
        "Replacement": next(
            (
                replacement
                for replacement in _REQUIRES_RECREATION_BY_REPLACEMENT_VALUE
                if replacement in replacements.values()
            ),
            "False",
        ),
        "Scope": sorted({detail["Target"]["Attribute"] for detail in details}),
        "Details": details,
    }
