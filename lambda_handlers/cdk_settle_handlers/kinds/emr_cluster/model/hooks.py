"""Maps the EMR cluster fields that need custom API code to the modules that send, read and update them."""

from __future__ import annotations

from ....model.bindings import ApiRequestPath, ApiResponsePath
from ....model.fields import CustomApiMapping
from .fleets import InstanceFleet
from .groups import InstanceGroup
from .records import EmrAppConfiguration, EmrJobStep, ManagedScaling

INSTANCE_GROUPS_API_MAPPING = CustomApiMapping(
    "nodes.groups",
    InstanceGroup,
    ApiRequestPath("Instances.InstanceGroups"),
    ApiResponsePath("InstanceGroups", "ListInstanceGroups"),
    update_operations=("AddInstanceGroups", "ModifyInstanceGroups", "PutAutoScalingPolicy", "RemoveAutoScalingPolicy"),
)
INSTANCE_FLEETS_API_MAPPING = CustomApiMapping(
    "nodes.fleets",
    InstanceFleet,
    ApiRequestPath("Instances.InstanceFleets"),
    ApiResponsePath("InstanceFleets", "ListInstanceFleets"),
    update_operations=("AddInstanceFleet", "ModifyInstanceFleet"),
)
CONFIGURATIONS_API_MAPPING = CustomApiMapping(
    "nodes.reconfiguration",
    EmrAppConfiguration,
    ApiRequestPath("Configurations"),
    ApiResponsePath("Configurations"),
    update_operations=("ModifyInstanceGroups", "ModifyInstanceFleet"),
)
MANAGED_SCALING_API_MAPPING = CustomApiMapping(
    "nodes.scaling",
    ManagedScaling,
    ApiRequestPath("ManagedScalingPolicy"),
    ApiResponsePath("ManagedScalingPolicy", "GetManagedScalingPolicy"),
    update_operations=("PutManagedScalingPolicy", "RemoveManagedScalingPolicy"),
)
STEPS_API_MAPPING = CustomApiMapping(
    "steps.declared", EmrJobStep, read=ApiResponsePath("Steps", "ListSteps"), update_operations=("AddJobFlowSteps",)
)
