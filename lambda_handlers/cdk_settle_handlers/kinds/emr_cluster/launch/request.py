"""Builds the parameters of EMR's RunJobFlow call from a cluster's declared settings."""

from __future__ import annotations

from collections.abc import Mapping

from ....model import api, paths
from ..model.cluster import EmrClusterModel
from ..model.configurations import configurations_to_api
from ..model.hooks import (
    CONFIGURATIONS_API_MAPPING,
    INSTANCE_FLEETS_API_MAPPING,
    INSTANCE_GROUPS_API_MAPPING,
    MANAGED_SCALING_API_MAPPING,
)
from ..nodes import groups, scaling


def build_run_job_flow_request(new: EmrClusterModel, passwords: Mapping[str, str]) -> api.ApiParameters:
    # Cluster-level configurations can never be removed, so with `reconfigure_in_place` they go on the groups or fleets.
    node_configurations, cluster_configurations = (
        (new.configurations, ()) if new.reconfigure_in_place else ((), new.configurations)
    )
    request = api.build_create_request(new)
    if new.primary_fleet and new.subnets:
        paths.set_at_path(request, "Instances.Ec2SubnetIds", new.subnets)
    if zones := new.availability_zones:
        placement = {"AvailabilityZones": zones} if new.primary_fleet else {"AvailabilityZone": zones[0]}
        paths.set_at_path(request, "Instances.Placement", placement)
    for member, password in passwords.items():
        paths.set_at_path(request, f"KerberosAttributes.{member}", password)
    if new.primary_fleet:
        # This import is local, so that a cluster without instance fleets has a shorter Lambda cold start.
        from ..nodes import fleets

        nodes = INSTANCE_FLEETS_API_MAPPING, fleets.build_instance_fleet_configs(new, node_configurations)
    else:
        nodes = INSTANCE_GROUPS_API_MAPPING, groups.build_instance_group_configs(new, node_configurations)
    for mapping, value in (
        nodes,
        (CONFIGURATIONS_API_MAPPING, configurations_to_api(cluster_configurations)),
        (MANAGED_SCALING_API_MAPPING, scaling.build_managed_scaling_request(new, new.managed_scaling)),
    ):
        if mapping.create and value:
            paths.set_at_path(request, mapping.create.path, value)
    return api.with_extra_create_parameters(request, new)
