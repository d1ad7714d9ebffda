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
from ..props.tokens import is_token, with_unknown_tokens
from ..props.type_checks import is_instance
from ..resource.network import select_subnets_checked
from .web_service_routing import HTTP_PORT, HTTPS_PORT

_GIB = 1024
_MEMORY_FOR_CPU = {
    256: [512, _GIB, 2 * _GIB],
    512: range(_GIB, 4 * _GIB + 1, _GIB),
    1024: range(2 * _GIB, 8 * _GIB + 1, _GIB),
    2048: range(4 * _GIB, 16 * _GIB + 1, _GIB),
    4096: range(8 * _GIB, 30 * _GIB + 1, _GIB),
    8192: range(16 * _GIB, 60 * _GIB + 1, 4 * _GIB),
    16384: range(32 * _GIB, 120 * _GIB + 1, 8 * _GIB),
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
_LIST_ITEM_TYPES = {"command": str, "capacity_provider_strategies": ecs.CapacityProviderStrategy}
_MAPPING_VALUE_TYPES = {
    **dict.fromkeys(("environment", "firelens_options", "tags", "service_tags"), str),
    "secrets": ecs.Secret,
}
_PROP_RANGES = {
    **dict.fromkeys(("container_port", "test_listener_port"), (1, 65535)),
    **dict.fromkeys(("min_task_count", "max_task_count"), (0, 5000)),
}
_SCALING_TARGET_PROPS = ("target_cpu_percent", "target_memory_percent")
_NAME_PATTERNS = {
    "service_name": (r"[A-Za-z0-9_-]{1,255}", "up to 255 letters, digits, hyphens and underscores"),
    "service_connect_name": (
        r"[a-z0-9_][a-z0-9_-]{0,63}",
        "up to 64 lower-case letters, digits, hyphens and underscores, and not start with a hyphen",
    ),
}
# These are the health check limits of the CreateTargetGroup API.
_HEALTH_CHECK_LIMITS: dict[str, StringType | IntegerType] = {
    **dict.fromkeys(("healthy_threshold_count", "unhealthy_threshold_count"), IntegerType(2, 10)),
    "interval": IntegerType(5, 300, "seconds"),
    "timeout": IntegerType(2, 120, "seconds"),
    "path": StringType(r"/.{0,1023}", "a path that starts with /, such as '/health'"),
    "port": StringType(r"traffic-port|[0-9]{1,5}", "a port, or 'traffic-port'"),
    "healthy_http_codes": StringType(r"[0-9][0-9, -]*", "status codes, such as '200,204' or '200-299'"),
}
_PROP_REQUIRES = {
    **dict.fromkeys(("bake_time", "test_listener_port"), "blue_green"),
    **dict.fromkeys(("firelens_options", "firelens_image"), "firelens"),
    "service_connect_namespace": "service_connect_name",
}


class WebServiceChecks:
    """Checks the props of one FargateWebService.

    Values that are known only at deploy time are left to CloudFormation.
    """

    def __init__(self, service: Construct, props: Mapping[str, Any]) -> None:
        self._service, self._props = service, props

    def check_props(self) -> None:
        self._check_types()
        self._check_collections()
        self._check_ranges()
        self._check_task_size()
        self._check_scaling()
        self._check_tags()
        self._check_combinations()
        self._check_strategy()
        self._check_health_check()

    def task_subnets(self) -> ec2.SelectedSubnets:
        try:
            with explain_cdk_error("cluster has no vpc: import it with from_cluster_attributes"):
                vpc = self._props["cluster"].vpc
            subnets = select_subnets_checked("task_subnets", vpc, self._props["task_subnets"])
        except InvalidPropertyValue as problem:
            self._fail(str(problem))
        self._check_network(vpc, subnets)
        return subnets

    def _check_network(self, vpc: ec2.IVpc, task_subnets: ec2.SelectedSubnets) -> None:
        if task_subnets.is_pending_lookup:
            return
        if not task_subnets.subnets:
            self._fail("task_subnets selects no subnet, but must select at least one")
        public = self._props["public_load_balancer"]
        zones = {one.availability_zone for one in (vpc.public_subnets if public else vpc.select_subnets().subnets)}
        if len(zones) < 2:
            self._fail(
                f"public_load_balancer is {public}, which needs {'public ' if public else ''}subnets in two zones, "
                f"but {vpc.node.path} has them in {len(zones)}: add subnets to the VPC"
                + (", or set it to False" if public else "")
            )

    def min_memory_mib(self) -> int:
        return _MEMORY_FOR_CPU[self._props["cpu"]][0]

    def namespace(self) -> str:
        """The Service Connect namespace: the `service_connect_namespace` prop, or else the cluster's namespace."""
        cluster, given = self._props["cluster"], self._props["service_connect_namespace"]
        if not given and (of_cluster := getattr(cluster, "service_connect_namespace", None)):
            return str(of_cluster)
        if not (namespace := given or cluster.default_cloud_map_namespace):
            self._fail(
                f"service_connect_name is {self._props['service_connect_name']!r}, but there is no namespace: give "
                "service_connect_namespace, or first give the cluster a default_cloud_map_namespace"
            )
        # The ARN is used because a name would not make CloudFormation wait for the namespace.
        return str(namespace.namespace_arn)

    def _check_types(self) -> None:
        for prop in _REQUIRED_PROPS:
            if self._props[prop] is None:
                self._reject_value(prop, "given")
        for prop, (expected, wanted) in _PROP_TYPES.items():
            if self._props[prop] is not None and not is_instance(self._props[prop], expected):
                self._reject_value(prop, wanted)
        for prop, (pattern, wanted) in _NAME_PATTERNS.items():
            if (name := self._literal_value(prop)) is not None and not (
                isinstance(name, str) and re.fullmatch(pattern, name)
            ):
                self._reject_value(prop, wanted)

    def _check_collections(self) -> None:
        for prop, expected in _LIST_ITEM_TYPES.items():
            items = self._props[prop]
            fits = isinstance(items, list | tuple) and items and all(isinstance(one, expected) for one in items)
            if items is not None and not fits:
                self._reject_value(prop, f"a list of at least one {expected.__name__}")
        for prop, expected in _MAPPING_VALUE_TYPES.items():
            # Only types are shown, since a value here may be a secret.
            if not isinstance(entries := self._props[prop], Mapping | None):
                self._fail(f"{prop} is of type {type(entries).__name__}, but must be a dict of {expected.__name__}")
            for key, value in (entries or {}).items():
                if not (isinstance(key, str) and key):
                    self._fail(f"{prop} has the key {key!r}, but each must be a str that is not empty")
                if not isinstance(value, expected):
                    wanted = "a str" if expected is str else "an ecs.Secret, as from_secrets_manager gives"
                    self._fail(f"{prop}[{key!r}] is of type {type(value).__name__}, but must be {wanted}")

    def _check_ranges(self) -> None:
        for prop, (low, high) in _PROP_RANGES.items():
            if (value := self._literal_value(prop)) is not None and not (type(value) is int and low <= value <= high):
                self._reject_value(prop, f"a whole number from {low} to {high}")
        for prop in _SCALING_TARGET_PROPS:
            if (value := self._literal_value(prop)) is not None and not (
                type(value) in (int, float) and 1 <= value <= 100
            ):
                self._reject_value(prop, "a percentage from 1 to 100")
        if self._literal_value("test_listener_port") in (HTTP_PORT, HTTPS_PORT):
            self._reject_value(
                "test_listener_port", f"another port than {HTTP_PORT} and {HTTPS_PORT}, which are production's"
            )
        if (bake := self._props["bake_time"]) and not bake.is_unresolved():
            minutes = bake.to_minutes(integral=False)
            if minutes % 1 or minutes > 1440:
                self._fail(f"bake_time is {bake.to_human_string()}, but must be whole minutes, up to a day")

    def _check_task_size(self) -> None:
        cpu, memory = self._literal_value("cpu"), self._literal_value("memory_limit_mib")
        if cpu is None:
            if self._props["memory_limit_mib"] is None:
                self._fail("cpu is known only at deploy time, so memory_limit_mib has no default: give that too")
        elif type(cpu) is not int or cpu not in _MEMORY_FOR_CPU:
            self._reject_value("cpu", f"one of {', '.join(map(str, _MEMORY_FOR_CPU))}")
        elif memory is not None and memory not in (allowed := _MEMORY_FOR_CPU[cpu]):
            self._reject_value("memory_limit_mib", f"one of {', '.join(map(str, allowed))} for a cpu of {cpu}")

    def _check_scaling(self) -> None:
        least, most = self._literal_value("min_task_count"), self._literal_value("max_task_count")
        if least is not None and most is not None and most < least:
            self._reject_value("max_task_count", f"at least min_task_count, which is {least}")
        for prop in _SCALING_TARGET_PROPS:
            if (target := self._props[prop]) is None:
                continue
            if self._props["max_task_count"] in (None, self._props["min_task_count"]):
                self._fail(f"{prop} is {target}, but there is no room to scale: set max_task_count above the minimum")
            if least == 0:
                self._reject_value(
                    "min_task_count", f"at least 1 with {prop}: without a task, there is nothing to measure"
                )

    def _check_tags(self) -> None:
        for prop in ("tags", "service_tags"):
            for key, value in (self._props[prop] or {}).items():
                if key.lower().startswith("aws:") or len(key) > 128 or len(value) > 256:
                    self._fail(
                        f"{prop} has {truncate_text(repr(key))}: {truncate_text(repr(value))}, but a key has up to 128 "
                        "characters and does not start with aws:, and a value has up to 256"
                    )
        if (count := len({*(self._props["tags"] or ()), *(self._props["service_tags"] or ())})) > 50:
            self._fail(f"tags and service_tags are {count} together, but a service takes at most 50")

    def _check_combinations(self) -> None:
        props = self._props
        for prop, needed in _PROP_REQUIRES.items():
            if props[prop] is not None and not props[needed]:
                self._fail(f"{prop} is given, which needs {needed}: set that too, or remove {prop}")
        if props["log_group"] and props["log_retention"]:
            self._fail("log_group and log_retention exclude each other: set the retention on your log group")
        if both := sorted({*(props["environment"] or ())} & {*(props["secrets"] or ())}):
            self._fail(f"environment and secrets both have {', '.join(map(repr, both))}: keep each in only one")
        if (options := props["firelens_options"]) is not None and "name" not in map(str.lower, options):
            self._fail("firelens_options has no Name, but must name a Fluent Bit output, such as 'kinesis_firehose'")

    def _check_strategy(self) -> None:
        prop = "capacity_provider_strategies"
        if not (strategy := self._props[prop]):
            return
        for one in strategy:
            if not is_token(one.capacity_provider) and one.capacity_provider not in FARGATE_PROVIDERS:
                self._fail(f"{prop} names {one.capacity_provider!r}, but may name only FARGATE and FARGATE_SPOT")
            for field, value, most in ("weight", one.weight, 1000), ("base", one.base, 100_000):
                if value is not None and not is_token(value) and (value is True or value not in range(most + 1)):
                    self._fail(f"{prop} has a {field} of {value}, but it must be from 0 to {most}, and whole")
        if sum(bool(one.base) for one in strategy) > 1:
            self._fail(f"{prop} gives several providers a base, but only one may have one")
        if not any(one.weight for one in strategy):
            self._fail(f"{prop} has no weight, so ECS could place no task: give a provider a weight above 0")

    def _check_health_check(self) -> None:
        if (check := self._props["health_check"]) is None:
            return
        given = {name: getattr(check, name) for name in _HEALTH_CHECK_LIMITS if getattr(check, name) is not None}
        for name, value in given.items():
            if isinstance(value, Duration) and value.is_unresolved():
                continue
            plain = value.to_seconds(integral=False) if isinstance(value, Duration) else value
            try:
                _HEALTH_CHECK_LIMITS[name].decode(with_unknown_tokens(plain), PropertyLocation(f"health_check.{name}"))
            except InvalidPropertyValue as problem:
                self._fail(str(problem))
        if check.enabled is False:
            self._fail("health_check.enabled is False, but a load balancer always checks targets that are IP addresses")

    def _literal_value(self, prop: str) -> Any:
        return None if is_token(self._props[prop]) else self._props[prop]

    def _reject_value(self, prop: str, wanted: str) -> NoReturn:
        self._fail(f"{prop} is {truncate_text(repr(self._props[prop]))}, but must be {wanted}")

    def _fail(self, problem: str) -> NoReturn:
        raise InvalidProps(f"{self._service.node.path}: {problem}")
