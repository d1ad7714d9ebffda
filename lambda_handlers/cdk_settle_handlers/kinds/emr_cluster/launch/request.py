"""Builds the RunJobFlow request from the fields' API paths and from the hooks."""

from __future__ import annotations

from collections.abc import Mapping

from ....model import api, paths
from ..model.cluster import EmrClusterModel
from ..model.configurations import to_api
from ..model.hooks import FLEETS_HOOK, GROUPS_HOOK, MANAGED_SCALING_HOOK, RECONFIGURATION_HOOK
from ..nodes import groups, scaling


def run_job_flow(new: EmrClusterModel, passwords: Mapping[str, str]) -> api.Request:
    # Cluster-level configurations can never be removed, so with `reconfigure_in_place` they go on the groups or fleets.
    node_configurations, cluster_configurations = (
        (new.configurations, ()) if new.reconfigure_in_place else ((), new.configurations)
    )
    request = api.create_request(new)
    if new.primary_fleet and new.subnets:
        paths.put(request, "Instances.Ec2SubnetIds", new.subnets)
    if zones := new.availability_zones:
        placement = {"AvailabilityZones": zones} if new.primary_fleet else {"AvailabilityZone": zones[0]}
        paths.put(request, "Instances.Placement", placement)
    for member, password in passwords.items():
        paths.put(request, f"KerberosAttributes.{member}", password)
    if new.primary_fleet:
        from ..nodes import fleets  # A cluster with instance groups does not need this module in its cold start.

        nodes = FLEETS_HOOK, fleets.launch_configs(new, node_configurations)
    else:
        nodes = GROUPS_HOOK, groups.launch_configs(new, node_configurations)
    for hook, value in (
        nodes,
        (RECONFIGURATION_HOOK, to_api(cluster_configurations)),
        (MANAGED_SCALING_HOOK, scaling.policy_request(new, new.managed_scaling)),
    ):
        if hook.create and value:
            paths.put(request, hook.create.path, value)
    return api.with_extra_members(request, new)
