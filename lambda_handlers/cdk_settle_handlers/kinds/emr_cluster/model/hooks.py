"""The parts of an EMR cluster that are handled by hand. Each hook has a module of its name."""

from __future__ import annotations

from ....model.bindings import From, Hook, To
from .fleets import InstanceFleet
from .groups import InstanceGroup
from .records import Configuration, ManagedScaling, Step

GROUPS = Hook(
    "nodes.groups",
    InstanceGroup,
    To("Instances.InstanceGroups"),
    From("InstanceGroups", "ListInstanceGroups"),
    calls=("AddInstanceGroups", "ModifyInstanceGroups", "PutAutoScalingPolicy", "RemoveAutoScalingPolicy"),
)
FLEETS = Hook(
    "nodes.fleets",
    InstanceFleet,
    To("Instances.InstanceFleets"),
    From("InstanceFleets", "ListInstanceFleets"),
    calls=("AddInstanceFleet", "ModifyInstanceFleet"),
)
RECONFIGURATION = Hook(
    "nodes.reconfiguration",
    Configuration,
    To("Configurations"),
    From("Configurations"),
    calls=("ModifyInstanceGroups", "ModifyInstanceFleet"),
)
SCALING = Hook(
    "nodes.scaling",
    ManagedScaling,
    To("ManagedScalingPolicy"),
    From("ManagedScalingPolicy", "GetManagedScalingPolicy"),
    calls=("PutManagedScalingPolicy", "RemoveManagedScalingPolicy"),
)
STEPS = Hook("steps.declared", Step, read=From("Steps", "ListSteps"), calls=("AddJobFlowSteps",))
