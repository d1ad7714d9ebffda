"""Builds the RunJobFlow request: the plain fields, then what each hook adds."""

from __future__ import annotations

from collections.abc import Mapping

from ....model import api, paths
from ..model.cluster import EmrClusterModel
from ..model.configurations import to_api
from ..model.hooks import FLEETS, GROUPS, RECONFIGURATION, SCALING
from ..nodes import fleets, groups, scaling


def run_job_flow(new: EmrClusterModel, passwords: Mapping[str, str]) -> api.Request:
    # What a cluster is launched with can be overridden later, but never removed. What a group or fleet has can be.
    of_pools, of_cluster = (new.configurations, ()) if new.reconfigure_in_place else ((), new.configurations)
    request = api.create_request(new)
    if new.primary_fleet and new.subnets:
        paths.put(request, "Instances.Ec2SubnetIds", new.subnets)
    if zones := new.availability_zones:
        placement = {"AvailabilityZones": zones} if new.primary_fleet else {"AvailabilityZone": zones[0]}
        paths.put(request, "Instances.Placement", placement)
    for member, password in passwords.items():
        paths.put(request, f"KerberosAttributes.{member}", password)
    for hook, value in (
        (FLEETS, fleets.at_launch(new, of_pools)) if new.primary_fleet else (GROUPS, groups.at_launch(new, of_pools)),
        (RECONFIGURATION, to_api(of_cluster)),
        (SCALING, scaling.policy(new, new.managed_scaling)),
    ):
        if hook.create and value:
            paths.put(request, hook.create.path, value)
    return api.with_extra_members(request, new)
