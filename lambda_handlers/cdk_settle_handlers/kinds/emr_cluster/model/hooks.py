"""Declares the parts of an EMR cluster that hand-written code manages. Each hook names the module with that code."""

from __future__ import annotations

from ....model.bindings import RequestPath, ResponsePath
from ....model.fields import Hook
from .fleets import InstanceFleet
from .groups import InstanceGroup
from .records import Configuration, ManagedScaling, Step

GROUPS_HOOK = Hook(
    "nodes.groups",
    InstanceGroup,
    RequestPath("Instances.InstanceGroups"),
    ResponsePath("InstanceGroups", "ListInstanceGroups"),
    calls=("AddInstanceGroups", "ModifyInstanceGroups", "PutAutoScalingPolicy", "RemoveAutoScalingPolicy"),
)
FLEETS_HOOK = Hook(
    "nodes.fleets",
    InstanceFleet,
    RequestPath("Instances.InstanceFleets"),
    ResponsePath("InstanceFleets", "ListInstanceFleets"),
    calls=("AddInstanceFleet", "ModifyInstanceFleet"),
)
RECONFIGURATION_HOOK = Hook(
    "nodes.reconfiguration",
    Configuration,
    RequestPath("Configurations"),
    ResponsePath("Configurations"),
    calls=("ModifyInstanceGroups", "ModifyInstanceFleet"),
)
MANAGED_SCALING_HOOK = Hook(
    "nodes.scaling",
    ManagedScaling,
    RequestPath("ManagedScalingPolicy"),
    ResponsePath("ManagedScalingPolicy", "GetManagedScalingPolicy"),
    calls=("PutManagedScalingPolicy", "RemoveManagedScalingPolicy"),
)
STEPS_HOOK = Hook("steps.declared", Step, read=ResponsePath("Steps", "ListSteps"), calls=("AddJobFlowSteps",))
