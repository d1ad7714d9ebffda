"""The parts of an EMR cluster that are handled by hand. Each hook has a module of its name."""

from __future__ import annotations

from ....model.bindings import RequestPath, ResponsePath
from ....model.fields import Hook
from .fleets import InstanceFleet
from .groups import InstanceGroup
from .records import Configuration, ManagedScaling, Step

GROUPS = Hook(
    "nodes.groups",
    InstanceGroup,
    RequestPath("Instances.InstanceGroups"),
    ResponsePath("InstanceGroups", "ListInstanceGroups"),
    calls=("AddInstanceGroups", "ModifyInstanceGroups", "PutAutoScalingPolicy", "RemoveAutoScalingPolicy"),
)
FLEETS = Hook(
    "nodes.fleets",
    InstanceFleet,
    RequestPath("Instances.InstanceFleets"),
    ResponsePath("InstanceFleets", "ListInstanceFleets"),
    calls=("AddInstanceFleet", "ModifyInstanceFleet"),
)
RECONFIGURATION = Hook(
    "nodes.reconfiguration",
    Configuration,
    RequestPath("Configurations"),
    ResponsePath("Configurations"),
    calls=("ModifyInstanceGroups", "ModifyInstanceFleet"),
)
SCALING = Hook(
    "nodes.scaling",
    ManagedScaling,
    RequestPath("ManagedScalingPolicy"),
    ResponsePath("ManagedScalingPolicy", "GetManagedScalingPolicy"),
    calls=("PutManagedScalingPolicy", "RemoveManagedScalingPolicy"),
)
STEPS = Hook("steps.declared", Step, read=ResponsePath("Steps", "ListSteps"), calls=("AddJobFlowSteps",))
