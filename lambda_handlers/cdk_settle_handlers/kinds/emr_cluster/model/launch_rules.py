"""Validates the combinations of log, security and image settings that EMR would reject."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ....model.unknown import is_fully_resolved
from .canonical_forms import GP3_IOPS
from .configurations import configuration_values_by_path
from .fleets import InstanceFleet
from .groups import InstanceGroupOptions
from .logs_and_kerberos import CloudWatchLogs, KerberosAttributes, S3Logging
from .records import EmrAppConfiguration
from .releases import check_minimum_emr_release, parse_release_label

_EXTERNAL_DATABASE_SETTINGS = {
    "hive": (
        "javax.jdo.option.ConnectionURL, or Glue's catalog, in hive-site",
        r"hive(metastore)?-site/.*(ConnectionURL|metastore\.client\.factory\.class|metastore\.uris)",
    ),
    "hue": ("desktop/database in hue-ini", r"hue-ini/desktop/database/"),
    "oozie": ("oozie.service.JPAService.jdbc.url in oozie-site", r"oozie-site/.*jdbc\.url"),
}
"""Maps an application to the advice for configuring an external database, and a pattern for the configuration keys."""


def check_log_uri_is_given(
    has_log_uri: bool, has_log_encryption_key: bool, s3_logging_configuration: S3Logging | None
) -> Iterator[str]:
    if has_log_encryption_key and not has_log_uri:
        yield "log_encryption_key is given, which needs a log_uri: give one, or remove the key"
    for kind, policy in (s3_logging_configuration or {}).items():
        if policy == "on-customer-s3only" and not has_log_uri:
            yield f"s3_logging_configuration.{kind} is {policy!r}, which needs a log_uri: give one"


def check_cloud_watch_agent_is_installed(
    cloud_watch_log_configuration: CloudWatchLogs | None, release_label: str, applications: Sequence[str]
) -> Iterator[str]:
    if cloud_watch_log_configuration:
        yield from check_minimum_emr_release(release_label, "cloud_watch_log_configuration", "7.11.0")
        if is_fully_resolved(applications) and "amazoncloudwatchagent" not in map(str.lower, applications):
            yield f"applications is {applications}, but cloud_watch_log_configuration needs AmazonCloudWatchAgent too"


def check_security_configuration_is_given(
    has_security_configuration: bool, kerberos_attributes: KerberosAttributes | None, has_step_execution_role: bool
) -> Iterator[str]:
    if kerberos_attributes and not has_security_configuration:
        yield "kerberos_attributes is given, which needs a security_configuration with a KerberosConfiguration"
    if has_step_execution_role and not has_security_configuration:
        yield "step_execution_role is given, which needs a security_configuration with EnableApplicationScopedIAMRole"


def check_kerberos_attributes(kerberos_attributes: KerberosAttributes | None) -> Iterator[str]:
    if not kerberos_attributes:
        return
    if not kerberos_attributes.kdc_admin_password:
        yield "kerberos_attributes.kdc_admin_password is missing, but is required"
    if bool(kerberos_attributes.ad_domain_join_user) != bool(kerberos_attributes.ad_domain_join_password):
        yield "kerberos_attributes has only one of ad_domain_join_user and ad_domain_join_password: give both"


def check_root_volume_gp3_limits(
    root_volume_size: int | None, root_volume_iops: int | None, root_volume_throughput: int | None
) -> Iterator[str]:
    if root_volume_iops and root_volume_size and root_volume_iops > (limit := max(GP3_IOPS, 500 * root_volume_size)):
        yield f"root_volume_iops is {root_volume_iops}, but for {root_volume_size} GiB must be at most {limit}"
    if root_volume_throughput and root_volume_throughput > (limit := (root_volume_iops or GP3_IOPS) // 4):
        yield f"root_volume_throughput is {root_volume_throughput}, but must be at most {limit}, a quarter of the iops"


def check_release_supports_launch_options(
    release_label: str,
    has_log_encryption_key: bool,
    root_volume_iops: int | None,
    root_volume_throughput: int | None,
    kerberos_attributes: KerberosAttributes | None,
    has_step_execution_role: bool,
    scale_down_behavior: str | None,
) -> Iterator[str]:
    for prop, value, first_releases in (
        ("log_encryption_key", has_log_encryption_key, ("5.30.0", "6.1.0")),
        ("root_volume_iops", root_volume_iops, ("6.15.0",)),
        ("root_volume_throughput", root_volume_throughput, ("6.15.0",)),
        ("kerberos_attributes", kerberos_attributes, ("5.10.0",)),
        ("step_execution_role", has_step_execution_role, ("6.7.0",)),
    ):
        if value:
            yield from check_minimum_emr_release(release_label, prop, *first_releases)
    if scale_down_behavior == "TERMINATE_AT_INSTANCE_HOUR" and not (5, 1) <= parse_release_label(release_label) < (
        5,
        10,
    ):
        yield f"scale_down_behavior is {scale_down_behavior}, which only emr-5.1 to emr-5.9 have: remove it"


def check_custom_ami_excludes_os_release(has_custom_ami_id: bool, os_release_label: str | None) -> Iterator[str]:
    if has_custom_ami_id and os_release_label:
        yield f"os_release_label is {os_release_label!r}, but custom_ami_id brings a system of its own: remove one"


def check_availability_zones(
    availability_zones: Sequence[str], subnets: Sequence[str], primary_fleet: InstanceFleet | None
) -> Iterator[str]:
    if availability_zones and subnets:
        yield f"availability_zones is {availability_zones}, but with a vpc the subnets decide: use vpc_subnets instead"
    if len(availability_zones) > 1 and not primary_fleet:
        yield f"availability_zones is {availability_zones}, but instance groups launch in one: give one, or use fleets"


def check_primary_node_placement_and_spot(
    primary_instance_count: int, primary_placement_strategy: str | None, primary_spot: bool
) -> Iterator[str]:
    if primary_placement_strategy and primary_instance_count != 3:
        yield f"primary_placement_strategy is {primary_placement_strategy}, which needs primary_instance_count=3"
    if primary_spot and primary_instance_count == 3:
        yield "primary_spot is True, but three primary nodes run on demand only: remove it, or use one"


def check_high_availability_has_core_nodes(
    primary_instance_count: int,
    core_instance_count: int,
    primary_fleet: InstanceFleet | None,
    core_fleet: InstanceFleet | None,
) -> Iterator[str]:
    if primary_instance_count == 3 and not (core_fleet if primary_fleet else core_instance_count):
        yield "primary_instance_count is 3, which needs core nodes: add some, or use one primary node"


def check_high_availability_has_external_databases(
    primary_instance_count: int,
    applications: Sequence[str],
    configurations: Sequence[EmrAppConfiguration],
    primary_group_options: InstanceGroupOptions,
    primary_fleet: InstanceFleet | None,
) -> Iterator[str]:
    owners = primary_fleet.instance_types_with_volumes if primary_fleet else [primary_group_options]
    everything = [*configurations, *(one for owner in owners for one in owner.configurations)]
    if primary_instance_count != 3 or not is_fully_resolved(applications):
        return
    keys = (
        configuration_values_by_path(everything)
        if all(is_fully_resolved(one.classification) for one in everything)
        else None
    )
    for name in applications:
        if (
            keys is not None
            and (setting := _EXTERNAL_DATABASE_SETTINGS.get(name.lower()))
            and not any(re.match(setting[1], key) for key in keys)
        ):
            yield (
                f"applications has {name!r}, which with three primary nodes needs an external database: "
                f"set {setting[0]}"
            )


LAUNCH_VALIDATION_RULES = (
    check_high_availability_has_core_nodes,
    check_high_availability_has_external_databases,
    check_log_uri_is_given,
    check_cloud_watch_agent_is_installed,
    check_security_configuration_is_given,
    check_kerberos_attributes,
    check_root_volume_gp3_limits,
    check_release_supports_launch_options,
    check_custom_ami_excludes_os_release,
    check_availability_zones,
    check_primary_node_placement_and_spot,
)
