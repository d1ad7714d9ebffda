"""Refuses the props of a web service that could not deploy, or that would be ignored."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NoReturn

from aws_cdk import Duration
from aws_cdk import aws_certificatemanager as acm
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_elasticloadbalancingv2 as elbv2
from aws_cdk import aws_logs as logs
from aws_cdk import aws_servicediscovery as servicediscovery
from constructs import Construct

from cdk_settle_handlers.kinds.ecs_cluster.rules import FARGATE_PROVIDERS
from cdk_settle_handlers.model.types import IntegerType, InvalidPropertyValue, PropertyLocation, StringType
from cdk_settle_handlers.model.wording import truncate_text

from ..props.cdk_errors import explain_cdk_error
from ..props.errors import InvalidProps
from ..props.tokens import is_cdk_token, replace_tokens_with_unknown
from ..props.type_checks import is_instance_or_implements
from ..resource.network import validate_and_select_subnets
from .web_service_routing import HTTP_PORT, HTTPS_PORT

_MIB_PER_GIB = 1024
_FARGATE_MEMORY_MIB_BY_CPU = {
    256: [512, _MIB_PER_GIB, 2 * _MIB_PER_GIB],
    512: range(_MIB_PER_GIB, 4 * _MIB_PER_GIB + 1, _MIB_PER_GIB),
    1024: range(2 * _MIB_PER_GIB, 8 * _MIB_PER_GIB + 1, _MIB_PER_GIB),
    2048: range(4 * _MIB_PER_GIB, 16 * _MIB_PER_GIB + 1, _MIB_PER_GIB),
    4096: range(8 * _MIB_PER_GIB, 30 * _MIB_PER_GIB + 1, _MIB_PER_GIB),
    8192: range(16 * _MIB_PER_GIB, 60 * _MIB_PER_GIB + 1, 4 * _MIB_PER_GIB),
    16384: range(32 * _MIB_PER_GIB, 120 * _MIB_PER_GIB + 1, 8 * _MIB_PER_GIB),
}
_BOOLEAN_PROPS = ("assign_public_ip", "public_load_balancer", "blue_green", "enable_execute_command", "firelens")
_PROP_TYPES: dict[str, tuple[type, str]] = {
    **dict.fromkeys(_BOOLEAN_PROPS, (bool, "True or False")),
    **dict.fromkeys(("image", "firelens_image"), (ecs.ContainerImage, "an ecs.ContainerImage, as from_registry gives")),
    **dict.fromkeys(("bake_time", "health_check_grace_period"), (Duration, "a Duration, such as Duration.minutes(2)")),
    "cpu_architecture": (ecs.CpuArchitecture, "an ecs.CpuArchitecture"),
    "task_subnets": (ec2.SubnetSelection, "an ec2.SubnetSelection"),
    "health_check": (elbv2.HealthCheck, "an elbv2.HealthCheck, such as HealthCheck(path='/health')"),
    "log_retention": (logs.RetentionDays, "one of logs.RetentionDays"),
    "cluster": (ecs.ICluster, "an EcsCluster or an ecs.ICluster"),
    "certificate": (acm.ICertificate, "an acm.ICertificate, as Certificate.from_certificate_arn gives"),
    "service_connect_namespace": (servicediscovery.INamespace, "a servicediscovery.INamespace"),
    "log_group": (logs.ILogGroup, "a logs.ILogGroup"),
}
_REQUIRED_PROPS = ("cluster", "image", "container_port", "cpu", "min_task_count")
_ITEM_TYPE_BY_LIST_PROP = {"command": str, "capacity_provider_strategies": ecs.CapacityProviderStrategy}
_VALUE_TYPE_BY_MAPPING_PROP = {
    **dict.fromkeys(("environment", "firelens_options", "tags", "service_tags"), str),
    "secrets": ecs.Secret,
}
_ALLOWED_RANGE_BY_PROP = {
    **dict.fromkeys(("container_port", "test_listener_port"), (1, 65535)),
    **dict.fromkeys(("min_task_count", "max_task_count"), (0, 5000)),
}
_SCALING_TARGET_PROPS = ("target_cpu_percent", "target_memory_percent")
_REGEX_BY_NAME_PROP = {
    "service_name": (r"[A-Za-z0-9_-]{1,255}", "up to 255 letters, digits, hyphens and underscores"),
    "service_connect_name": (
        r"[a-z0-9_][a-z0-9_-]{0,63}",
        "up to 64 lower-case letters, digits, hyphens and underscores, and not start with a hyphen",
    ),
}
# The CreateTargetGroup API sets these limits on health check settings.
_HEALTH_CHECK_LIMITS: dict[str, StringType | IntegerType] = {
    **dict.fromkeys(("healthy_threshold_count", "unhealthy_threshold_count"), IntegerType(2, 10)),
    "interval": IntegerType(5, 300, "seconds"),
    "timeout": IntegerType(2, 120, "seconds"),
    "path": StringType(r"/.{0,1023}", "a path that starts with /, such as '/health'"),
    "port": StringType(r"traffic-port|[0-9]{1,5}", "a port, or 'traffic-port'"),
    "healthy_http_codes": StringType(r"[0-9][0-9, -]*", "status codes, such as '200,204' or '200-299'"),
}
_REQUIRED_PROP_BY_DEPENDENT_PROP = {
    **dict.fromkeys(("bake_time", "test_listener_port"), "blue_green"),
    **dict.fromkeys(("firelens_options", "firelens_image"), "firelens"),
    "service_connect_namespace": "service_connect_name",
}


class WebServicePropsValidator:
    """Checks the props of one FargateWebService.

    Values that are known only at deploy time are left to CloudFormation.
    """

    def __init__(self, service: Construct, props: Mapping[str, Any]) -> None:
        self._service, self._props = service, props

    def check_props(self) -> None:
        self._check_prop_types()
        self._check_list_and_mapping_types()
        self._check_numeric_ranges()
        self._check_task_size()
        self._check_scaling()
        self._check_tags()
        self._check_prop_combinations()
        self._check_capacity_provider_strategy()
        self._check_health_check()

    def task_subnets(self) -> ec2.SelectedSubnets:
        try:
            with explain_cdk_error("cluster has no vpc: import it with from_cluster_attributes"):
                vpc = self._props["cluster"].vpc
            subnets = validate_and_select_subnets("task_subnets", vpc, self._props["task_subnets"])
        except InvalidPropertyValue as problem:
            self._raise_invalid_props(str(problem))
        self._check_subnets_are_sufficient(vpc, subnets)
        return subnets

    def _check_subnets_are_sufficient(self, vpc: ec2.IVpc, task_subnets: ec2.SelectedSubnets) -> None:
        if task_subnets.is_pending_lookup:
            return
        if not task_subnets.subnets:
            self._raise_invalid_props("task_subnets selects no subnet, but must select at least one")
        public = self._props["public_load_balancer"]
        zones = {one.availability_zone for one in (vpc.public_subnets if public else vpc.select_subnets().subnets)}
        if len(zones) < 2:
            self._raise_invalid_props(
                f"public_load_balancer is {public}, which needs {'public ' if public else ''}subnets in two zones, "
                f"but {vpc.node.path} has them in {len(zones)}: add subnets to the VPC"
                + (", or set it to False" if public else "")
            )

    def min_memory_mib(self) -> int:
        return _FARGATE_MEMORY_MIB_BY_CPU[self._props["cpu"]][0]

    def service_connect_namespace(self) -> str:
        """The Service Connect namespace: the `service_connect_namespace` prop, or else the cluster's namespace."""
        cluster, given = self._props["cluster"], self._props["service_connect_namespace"]
        if not given and (of_cluster := getattr(cluster, "service_connect_namespace", None)):
            return str(of_cluster)
        if not (namespace := given or cluster.default_cloud_map_namespace):
            self._raise_invalid_props(
                f"service_connect_name is {self._props['service_connect_name']!r}, but there is no namespace: give "
                "service_connect_namespace, or first give the cluster a default_cloud_map_namespace"
            )
        # The ARN is used because a name would not make CloudFormation wait for the namespace.
        return str(namespace.namespace_arn)

    def _check_prop_types(self) -> None:
        for prop in _REQUIRED_PROPS:
            if self._props[prop] is None:
                self._reject_prop_value(prop, "given")
        for prop, (expected, wanted) in _PROP_TYPES.items():
            if self._props[prop] is not None and not is_instance_or_implements(self._props[prop], expected):
                self._reject_prop_value(prop, wanted)
        for prop, (pattern, wanted) in _REGEX_BY_NAME_PROP.items():
            if (name := self._prop_value_unless_token(prop)) is not None and not (
                isinstance(name, str) and re.fullmatch(pattern, name)
            ):
                self._reject_prop_value(prop, wanted)

    def _check_list_and_mapping_types(self) -> None:
        for prop, expected in _ITEM_TYPE_BY_LIST_PROP.items():
            items = self._props[prop]
            fits = isinstance(items, list | tuple) and items and all(isinstance(one, expected) for one in items)
            if items is not None and not fits:
                self._reject_prop_value(prop, f"a list of at least one {expected.__name__}")
        for prop, expected in _VALUE_TYPE_BY_MAPPING_PROP.items():
            # The error shows only the type, since the value may be a secret.
            if not isinstance(entries := self._props[prop], Mapping | None):
                self._raise_invalid_props(
                    f"{prop} is of type {type(entries).__name__}, but must be a dict of {expected.__name__}"
                )
            for key, value in (entries or {}).items():
                if not (isinstance(key, str) and key):
                    self._raise_invalid_props(f"{prop} has the key {key!r}, but each must be a str that is not empty")
                if not isinstance(value, expected):
                    wanted = "a str" if expected is str else "an ecs.Secret, as from_secrets_manager gives"
                    self._raise_invalid_props(
                        f"{prop}[{key!r}] is of type {type(value).__name__}, but must be {wanted}"
                    )

    def _check_numeric_ranges(self) -> None:
        for prop, (low, high) in _ALLOWED_RANGE_BY_PROP.items():
            if (value := self._prop_value_unless_token(prop)) is not None and not (
                type(value) is int and low <= value <= high
            ):
                self._reject_prop_value(prop, f"a whole number from {low} to {high}")
        for prop in _SCALING_TARGET_PROPS:
            if (value := self._prop_value_unless_token(prop)) is not None and not (
                type(value) in (int, float) and 1 <= value <= 100
            ):
                self._reject_prop_value(prop, "a percentage from 1 to 100")
        if self._prop_value_unless_token("test_listener_port") in (HTTP_PORT, HTTPS_PORT):
            self._reject_prop_value(
                "test_listener_port", f"another port than {HTTP_PORT} and {HTTPS_PORT}, which are production's"
            )
        if (bake := self._props["bake_time"]) and not bake.is_unresolved():
            minutes = bake.to_minutes(integral=False)
            if minutes % 1 or minutes > 1440:
                self._raise_invalid_props(
                    f"bake_time is {bake.to_human_string()}, but must be whole minutes, up to a day"
                )

    def _check_task_size(self) -> None:
        cpu, memory = self._prop_value_unless_token("cpu"), self._prop_value_unless_token("memory_limit_mib")
        if cpu is None:
            if self._props["memory_limit_mib"] is None:
                self._raise_invalid_props(
                    "cpu is known only at deploy time, so memory_limit_mib has no default: give that too"
                )
        elif type(cpu) is not int or cpu not in _FARGATE_MEMORY_MIB_BY_CPU:
            self._reject_prop_value("cpu", f"one of {', '.join(map(str, _FARGATE_MEMORY_MIB_BY_CPU))}")
        elif memory is not None and memory not in (allowed := _FARGATE_MEMORY_MIB_BY_CPU[cpu]):
            self._reject_prop_value("memory_limit_mib", f"one of {', '.join(map(str, allowed))} for a cpu of {cpu}")

    def _check_scaling(self) -> None:
        least, most = self._prop_value_unless_token("min_task_count"), self._prop_value_unless_token("max_task_count")
        if least is not None and most is not None and most < least:
            self._reject_prop_value("max_task_count", f"at least min_task_count, which is {least}")
        for prop in _SCALING_TARGET_PROPS:
            if (target := self._props[prop]) is None:
                continue
            if self._props["max_task_count"] in (None, self._props["min_task_count"]):
                self._raise_invalid_props(
                    f"{prop} is {target}, but there is no room to scale: set max_task_count above the minimum"
                )
            if least == 0:
                self._reject_prop_value(
                    "min_task_count", f"at least 1 with {prop}: without a task, there is nothing to measure"
                )

    def _check_tags(self) -> None:
        for prop in ("tags", "service_tags"):
            for key, value in (self._props[prop] or {}).items():
                if key.lower().startswith("aws:") or len(key) > 128 or len(value) > 256:
                    self._raise_invalid_props(
                        f"{prop} has {truncate_text(repr(key))}: {truncate_text(repr(value))}, but a key has up to 128 "
                        "characters and does not start with aws:, and a value has up to 256"
                    )
        if (count := len({*(self._props["tags"] or ()), *(self._props["service_tags"] or ())})) > 50:
            self._raise_invalid_props(f"tags and service_tags are {count} together, but a service takes at most 50")

    def _check_prop_combinations(self) -> None:
        props = self._props
        for prop, needed in _REQUIRED_PROP_BY_DEPENDENT_PROP.items():
            if props[prop] is not None and not props[needed]:
                self._raise_invalid_props(f"{prop} is given, which needs {needed}: set that too, or remove {prop}")
        if props["log_group"] and props["log_retention"]:
            self._raise_invalid_props(
                "log_group and log_retention exclude each other: set the retention on your log group"
            )
        if both := sorted({*(props["environment"] or ())} & {*(props["secrets"] or ())}):
            self._raise_invalid_props(
                f"environment and secrets both have {', '.join(map(repr, both))}: keep each in only one"
            )
        if (options := props["firelens_options"]) is not None and "name" not in map(str.lower, options):
            self._raise_invalid_props(
                "firelens_options has no Name, but must name a Fluent Bit output, such as 'kinesis_firehose'"
            )

    def _check_capacity_provider_strategy(self) -> None:
        prop = "capacity_provider_strategies"
        if not (strategy := self._props[prop]):
            return
        for one in strategy:
            if not is_cdk_token(one.capacity_provider) and one.capacity_provider not in FARGATE_PROVIDERS:
                self._raise_invalid_props(
                    f"{prop} names {one.capacity_provider!r}, but may name only FARGATE and FARGATE_SPOT"
                )
            for field, value, most in ("weight", one.weight, 1000), ("base", one.base, 100_000):
                if value is not None and not is_cdk_token(value) and (value is True or value not in range(most + 1)):
                    self._raise_invalid_props(
                        f"{prop} has a {field} of {value}, but it must be from 0 to {most}, and whole"
                    )
        if sum(bool(one.base) for one in strategy) > 1:
            self._raise_invalid_props(f"{prop} gives several providers a base, but only one may have one")
        if not any(one.weight for one in strategy):
            self._raise_invalid_props(
                f"{prop} has no weight, so ECS could place no task: give a provider a weight above 0"
            )

    def _check_health_check(self) -> None:
        if (check := self._props["health_check"]) is None:
            return
        given = {name: getattr(check, name) for name in _HEALTH_CHECK_LIMITS if getattr(check, name) is not None}
        for name, value in given.items():
            if isinstance(value, Duration) and value.is_unresolved():
                continue
            plain = value.to_seconds(integral=False) if isinstance(value, Duration) else value
            try:
                _HEALTH_CHECK_LIMITS[name].decode(
                    replace_tokens_with_unknown(plain), PropertyLocation(f"health_check.{name}")
                )
            except InvalidPropertyValue as problem:
                self._raise_invalid_props(str(problem))
        if check.enabled is False:
            self._raise_invalid_props(
                "health_check.enabled is False, but a load balancer always checks targets that are IP addresses"
            )

    def _prop_value_unless_token(self, prop: str) -> Any:
        return None if is_cdk_token(self._props[prop]) else self._props[prop]

    def _reject_prop_value(self, prop: str, wanted: str) -> NoReturn:
        self._raise_invalid_props(f"{prop} is {truncate_text(repr(self._props[prop]))}, but must be {wanted}")

    def _raise_invalid_props(self, problem: str) -> NoReturn:
        raise InvalidProps(f"{self._service.node.path}: {problem}")
