"""The EMR cluster construct."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from aws_cdk import Annotations, Duration, RemovalPolicy, Size
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from constructs import Construct

from cdk_settle_handlers.kinds.emr import iam as grants
from cdk_settle_handlers.kinds.emr.model import MANAGED_POLICY_TAG

from ..core.instances import instance_identity, instance_type_name
from ..core.structs import as_struct
from . import nodes, roles
from .applications import check_applications
from .cluster_base import EmrClusterBase
from .configurations import read_configurations
from .network import build_network
from .nodes import EmrInstanceFleet, EmrManagedScaling, EmrTaskGroup, EmrVolume
from .work import EmrBootstrapAction, EmrStep, LaunchFiles


class EmrCluster(EmrClusterBase):
    """An EMR cluster that makes its own roles and security groups, and whose destroy waits until it is gone.

    Its nodes are either instance groups, which is the default, or instance fleets, chosen by `primary_fleet`.

    Args:
        release_label: The EMR release, such as emr-7.5.0.
        vpc: Where it runs. Default: a subnet of the default VPC, which EMR chooses.
        vpc_subnets: Instance groups use the first of them, and fleets all. Default: the private subnets of `vpc`.
        cluster_name: Up to 256 characters. Default: generated.
        applications: Such as Spark or Hive. Default: EMR's, which is Hadoop alone.
        configurations: Classifications as in EMR's API, or the path of a JSON file from the EMR console or CLI, of
            up to 256 KiB and 5 levels. Default: none.
        reconfigure_in_place: Whether changed `configurations` are applied to the running groups or fleets, which
            restarts their services. Default: False.
        primary_instance_type: Of the primary nodes. Default: m5.xlarge.
        primary_instance_count: 1, or 3 for high availability. Default: 1.
        primary_volumes: EBS volumes of each primary node. Default: EMR's for the instance type.
        core_instance_type: Of the core nodes. Default: m5.xlarge.
        core_instance_count: 0 makes a cluster of only the primary node. Default: 1.
        core_spot: Whether the core nodes are Spot instances. Losing one loses its HDFS data. Default: False.
        core_volumes: EBS volumes of each core node. Default: EMR's for the instance type.
        task_groups: One that is removed is emptied, since EMR cannot delete a group. Default: none.
        primary_fleet: Makes it a cluster of instance fleets. Default: instance groups.
        core_fleet: The nodes that hold HDFS. Default: none.
        task_fleet: It is added, resized and emptied in place. Default: none.
        managed_scaling: While it is on, the sizes that EMR chooses are not drift. Default: off.
        bootstrap_actions: Up to 16. Default: none.
        steps: Run once, at launch. The deploy does not wait for them. Default: none.
        keep_alive: If False, the cluster ends after its steps, and runs again only when it is replaced.
            Default: True.
        idle_timeout: Ends the cluster after it has been idle for this long, from 1 minute to 7 days. The next
            update makes a new one. Default: never.
        termination_protected: A protected cluster is never replaced: that update fails. Default: False.
        lift_protection_on_delete: Whether a delete lifts the protection. If False, it fails. Default: True.
        unhealthy_node_replacement: Whether EMR replaces core nodes that have degraded. Default: EMR's for the release.
        visible_to_all_users: AWS ignores False; limit access with IAM instead. Default: True.
        step_concurrency_level: How many steps run at once, up to 256. Default: 1.
        log_uri: Where logs go, such as s3://bucket/logs/. The instance role may write there. Default: no logs.
        security_configuration: The name of an EMR security configuration. Default: none.
        key_pair: For SSH to the nodes. Default: none.
        root_volume_size: From 10 to 100 GiB. Default: EMR's for the release.
        custom_ami_id: The image of all nodes. Default: EMR's image for the release.
        service_role: The role that EMR acts with. Default: a new one, with AmazonEMRServicePolicy_v2 and what that
            lacks.
        instance_role: The role of the nodes. Default: a new one, with only what is granted to the cluster.
        instance_profile: An existing profile that holds `instance_role`. Default: a new one.
        primary_security_group: The group whose rules EMR manages. Default: a new one.
        core_security_group: The same for core and task nodes. Default: a new one.
        service_access_security_group: The same for EMR itself, in private subnets. Default: a new one there.
        additional_primary_security_groups: Groups of your own for the primary nodes. Default: none.
        additional_core_security_groups: The same for core and task nodes. Default: none.
        tags: Added to those from `Tags.of()` and the stack. Default: none.
        prune_tags: Whether tags that others added are removed. Default: False.
        removal_policy: A retained one keeps the roles and security groups that were made for it. Default: DESTROY.
        timeout: How long one create, update or delete may take. An hour is accepted, but CloudFormation's own limit
            leaves 55 minutes. Default: 55 minutes.
        adopt: The name, id or ARN of an existing one to take over. While it is set, a delete only releases it.
            Default: make one.
        moved_from: The id or path that this construct had before, in the same stack. Default: it has not moved.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        release_label: str,
        vpc: ec2.IVpc | None = None,
        vpc_subnets: ec2.SubnetSelection | None = None,
        cluster_name: str | None = None,
        applications: Sequence[str] | None = None,
        configurations: Sequence[Mapping[str, Any]] | str | Path | None = None,
        reconfigure_in_place: bool = False,
        primary_instance_type: ec2.InstanceType | str | None = None,
        primary_instance_count: int | None = None,
        primary_volumes: Sequence[EmrVolume] | None = None,
        core_instance_type: ec2.InstanceType | str | None = None,
        core_instance_count: int | None = None,
        core_spot: bool | None = None,
        core_volumes: Sequence[EmrVolume] | None = None,
        task_groups: Sequence[EmrTaskGroup] | None = None,
        primary_fleet: EmrInstanceFleet | None = None,
        core_fleet: EmrInstanceFleet | None = None,
        task_fleet: EmrInstanceFleet | None = None,
        managed_scaling: EmrManagedScaling | None = None,
        bootstrap_actions: Sequence[EmrBootstrapAction] | None = None,
        steps: Sequence[EmrStep] | None = None,
        keep_alive: bool = True,
        idle_timeout: Duration | None = None,
        termination_protected: bool = False,
        lift_protection_on_delete: bool = True,
        unhealthy_node_replacement: bool | None = None,
        visible_to_all_users: bool = True,
        step_concurrency_level: int = 1,
        log_uri: str | None = None,
        security_configuration: str | None = None,
        key_pair: ec2.IKeyPair | None = None,
        root_volume_size: Size | None = None,
        custom_ami_id: str | None = None,
        service_role: iam.IRole | None = None,
        instance_role: iam.IRole | None = None,
        instance_profile: iam.IInstanceProfile | None = None,
        primary_security_group: ec2.ISecurityGroup | None = None,
        core_security_group: ec2.ISecurityGroup | None = None,
        service_access_security_group: ec2.ISecurityGroup | None = None,
        additional_primary_security_groups: Sequence[ec2.ISecurityGroup] | None = None,
        additional_core_security_groups: Sequence[ec2.ISecurityGroup] | None = None,
        tags: Mapping[str, str] | None = None,
        prune_tags: bool = False,
        removal_policy: RemovalPolicy | None = None,
        timeout: Duration | None = None,
        adopt: str | None = None,
        moved_from: str | None = None,
    ) -> None:
        super().__init__(
            scope,
            id,
            tags=tags,
            prune_tags=prune_tags,
            removal_policy=removal_policy,
            timeout=timeout,
            adopt=adopt,
            moved_from=moved_from,
        )
        vpc_subnets = as_struct(vpc_subnets, ec2.SubnetSelection)
        self._expect(
            vpc_subnets=(vpc_subnets, ec2.SubnetSelection),
            task_groups=(task_groups, [EmrTaskGroup]),
            primary_fleet=(primary_fleet, EmrInstanceFleet),
            core_fleet=(core_fleet, EmrInstanceFleet),
            task_fleet=(task_fleet, EmrInstanceFleet),
            managed_scaling=(managed_scaling, EmrManagedScaling),
            bootstrap_actions=(bootstrap_actions, [EmrBootstrapAction]),
            steps=(steps, [EmrStep]),
            log_uri=(log_uri, str),
            vpc=(vpc, ec2.IVpc),
            key_pair=(key_pair, ec2.IKeyPair),
            service_role=(service_role, iam.IRole),
            instance_role=(instance_role, iam.IRole),
            instance_profile=(instance_profile, iam.IInstanceProfile),
            primary_security_group=(primary_security_group, ec2.ISecurityGroup),
            core_security_group=(core_security_group, ec2.ISecurityGroup),
            service_access_security_group=(service_access_security_group, ec2.ISecurityGroup),
            additional_primary_security_groups=(additional_primary_security_groups, [ec2.ISecurityGroup]),
            additional_core_security_groups=(additional_core_security_groups, [ec2.ISecurityGroup]),
        )
        managed_groups = (primary_security_group, core_security_group, service_access_security_group)
        self._network = build_network(
            self, vpc, vpc_subnets, managed_groups, release_label=release_label, fleets=primary_fleet is not None
        )
        self._connections = ec2.Connections(security_groups=[self._network.primary, self._network.core])
        additional_groups = [*(additional_primary_security_groups or []), *(additional_core_security_groups or [])]
        self._instance_profile = self._set_up_roles(service_role, instance_role, instance_profile, additional_groups)
        if log_uri:
            roles.allow_logging(self, self._instance_role, log_uri)
        if visible_to_all_users is False:
            warning = "AWS ignores visible_to_all_users=False. Limit who sees the cluster with IAM policies instead."
            Annotations.of(self).add_warning_v2("cdk-settle:visibleToAllUsers", warning)

        files = LaunchFiles(self, self._instance_role)
        with self._naming_errors():
            groups = {
                "primary_instance_type": instance_type_name(primary_instance_type),
                "primary_volumes": nodes.volume_values(primary_volumes, "primary_volumes"),
                "core_instance_type": instance_type_name(core_instance_type),
                "core_instance_count": core_instance_count,
                "core_spot": core_spot,
                "core_volumes": nodes.volume_values(core_volumes, "core_volumes"),
                "task_groups": nodes.task_group_values(task_groups or []) or None,
            }
            structured = {
                **groups,
                **nodes.primary_values(primary_fleet, primary_instance_count, groups),
                "core_fleet": nodes.fleet_values(core_fleet, "core_fleet"),
                "task_fleet": nodes.fleet_values(task_fleet, "task_fleet"),
                "root_volume_size": nodes.gibibytes(root_volume_size, "root_volume_size"),
                "configurations": read_configurations(configurations) or None,
                "bootstrap_actions": files.bootstrap_values(bootstrap_actions or []) or None,
                "steps": files.step_values(steps or []) or None,
            }
        self._declare(
            **structured,
            **self._network.values(),
            release_label=release_label,
            cluster_name=cluster_name,
            applications=applications,
            reconfigure_in_place=reconfigure_in_place,
            managed_scaling=managed_scaling and vars(managed_scaling),
            keep_alive=keep_alive,
            idle_timeout=self._whole(idle_timeout, "idle_timeout"),
            termination_protected=termination_protected,
            lift_protection_on_delete=lift_protection_on_delete,
            unhealthy_node_replacement=unhealthy_node_replacement,
            visible_to_all_users=visible_to_all_users,
            step_concurrency_level=step_concurrency_level,
            log_uri=log_uri,
            security_configuration=security_configuration,
            key_name=key_pair and key_pair.key_pair_name,
            custom_ami_id=custom_ami_id,
            service_role=self._service_role.role_arn,
            instance_profile=self._instance_profile.instance_profile_name,
            additional_primary_security_groups=_ids(additional_primary_security_groups),
            additional_core_security_groups=_ids(additional_core_security_groups),
        )
        check_applications(self, release_label, applications)
        # EMR copies it to the instances, which the v2 policy may launch only with it.
        self.cdk_tag_manager.set_tag(MANAGED_POLICY_TAG, "true", 1000)

    def _set_up_roles(
        self,
        service_role: iam.IRole | None,
        instance_role: iam.IRole | None,
        instance_profile: iam.IInstanceProfile | None,
        additional_groups: Sequence[ec2.ISecurityGroup],
    ) -> iam.IInstanceProfile:
        self._instance_role, profile = instance_identity(self, instance_role, instance_profile)
        roles.tag_for_service_policy(self._network, additional_groups)
        self._service_role = service_role or roles.make_service_role(
            self, self._instance_role, self._network, additional_groups
        )
        passed = [self._service_role, self._instance_role]
        scope = self._provider.scope
        self._allow("Emr", [*grants.base(scope), *grants.pass_roles([role.role_arn for role in passed])])
        if self._network.owns_groups:
            self._allow("EmrGroups", grants.free_security_groups(scope))
        # Their policies too, so that bootstrap actions and steps start with what was granted.
        for role in passed:
            self._needs(role)
        return profile


def _ids(groups: Sequence[ec2.ISecurityGroup] | None) -> list[str] | None:
    return [group.security_group_id for group in groups] if groups else None
