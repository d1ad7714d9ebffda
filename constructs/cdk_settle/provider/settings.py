"""The ProviderSettings aspect, which configures the provider of each stack."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import jsii
from aws_cdk import IAspect, RemovalPolicy, Stack, Stage, Token
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import IConstruct

from cdk_settle_handlers.model.types import InvalidPropertyValue, PropertyLocation

from ..props.errors import InvalidProps
from ..props.tokens import is_cdk_token
from ..props.type_checks import check_prop_type
from ..synth.hooks import add_aspect_to_stages
from .lambda_construct import (
    LambdaConstruct,
    ProviderSettingsAspectBase,
    ProviderSettingValues,
    provider_settings_in_scope,
)


@jsii.implements(IAspect)
class ProviderSettings(ProviderSettingsAspectBase):
    """Configures the provider: the Lambda function and state machine that manage a stack's cdk-settle resources.

    Apply it to an app or a stack with `apply_to`. Adding it to a deployed stack replaces nothing. Where several cover
    a stack, the one that is nearest to the stack decides each setting. The network, the key, the logs and tracing also
    apply to the function of a DriftCheck.

    Args:
        vpc: The VPC to run the function in. It needs a NAT gateway, or an endpoint for each service that the function
            calls. Default: no VPC.
        vpc_subnets: The subnets of `vpc` to run the function in. Default: the private subnets, or else the isolated.
        security_groups: The security groups of the function, which must allow outbound HTTPS. Default: a new group
            that allows only that.
        check_network: Whether synth checks that the subnets can reach AWS. Turn it off if their routes or endpoints are
            made outside this app. Default: True.
        role: The existing role that the function runs with. It is never changed, and synth prints the policy it needs.
            Default: a new role.
        waiter_role: The existing role that the state machine runs with. It is never changed, and synth prints the
            policy that it needs. Default: a new role.
        encryption_key: The KMS key that encrypts the log, the function's environment and the state machine's data.
            Default: keys that AWS owns.
        log_retention: How long the log's entries are kept. Default: three months.
        log_removal_policy: What becomes of the log group when the stack is deleted. RETAIN also keeps it after a first
            deploy that fails and rolls back. Default: DESTROY.
        tracing: The X-Ray tracing mode of the function. ACTIVE also traces the state machine. Default: no tracing.
        memory_size: The function's memory in MiB, from 128 to 10240. Default: 256.
        reserved_concurrent_executions: How many instances of the function are reserved, which is also the most that
            run at once. A low number slows a deploy of many resources down. Default: none are reserved.
    """

    def __init__(
        self,
        *,
        vpc: ec2.IVpc | None = None,
        vpc_subnets: ec2.SubnetSelection | None = None,
        security_groups: Sequence[ec2.ISecurityGroup] | None = None,
        check_network: bool | None = None,
        role: iam.IRole | None = None,
        waiter_role: iam.IRole | None = None,
        encryption_key: kms.IKey | None = None,
        log_retention: logs.RetentionDays | None = None,
        log_removal_policy: RemovalPolicy | None = None,
        tracing: lambda_.Tracing | None = None,
        memory_size: int | None = None,
        reserved_concurrent_executions: int | None = None,
    ) -> None:
        self._settings = ProviderSettingValues(
            vpc=vpc,
            vpc_subnets=ec2.SubnetSelection(**vpc_subnets) if isinstance(vpc_subnets, dict) else vpc_subnets,
            security_groups=security_groups,
            check_network=check_network,
            role=role,
            waiter_role=waiter_role,
            encryption_key=encryption_key,
            log_retention=log_retention,
            log_removal_policy=log_removal_policy,
            tracing=tracing,
            memory_size=memory_size,
            reserved_concurrent_executions=reserved_concurrent_executions,
        )
        try:
            _validate_provider_settings(self._settings)
        except InvalidPropertyValue as problem:
            raise InvalidProps(f"ProviderSettings: {problem}") from None

    def apply_to(self, scope: IConstruct) -> None:
        """Apply the settings to the provider of every stack in a scope, including those that are added later.

        Args:
            scope: The app, stage or stack to cover.
        """
        if not isinstance(scope, Stack | Stage):
            raise InvalidProps(
                f"ProviderSettings: apply_to got {scope!r}, but needs an App, a Stage or a Stack, since all the "
                "resources of a stack share one provider"
            )
        add_aspect_to_stages(self, scope)

    def visit(self, node: IConstruct) -> None:
        """Apply the settings to one construct. CDK calls this for each construct in the scope."""
        if isinstance(node, LambdaConstruct) and node._provider_settings is None:
            settings = ProviderSettingValues()
            for one in provider_settings_in_scope(node):
                settings = cast(ProviderSettings, one)._merge_over_outer_settings(settings)
            try:
                _check_vpc_and_key_are_in_stack_region(settings, Stack.of(node))
                node._apply_provider_settings(settings)
            except InvalidPropertyValue as problem:
                node._add_validation_error(f"ProviderSettings: {problem}")

    def _merge_over_outer_settings(self, outer: ProviderSettingValues) -> ProviderSettingValues:
        if self._settings.vpc:  # Subnets and security groups of an outer setting belong to the outer VPC.
            outer = replace(outer, vpc_subnets=None, security_groups=None)
        return replace(outer, **{name: value for name, value in vars(self._settings).items() if value is not None})


_PROP_TYPES: dict[str, type | list[type]] = {
    "vpc": ec2.IVpc,
    "vpc_subnets": ec2.SubnetSelection,
    "security_groups": [ec2.ISecurityGroup],
    "check_network": bool,
    "role": iam.IRole,
    "waiter_role": iam.IRole,
    "encryption_key": kms.IKey,
    "log_retention": logs.RetentionDays,
    "tracing": lambda_.Tracing,
}
_ALLOWED_RANGE_BY_PROP = {"memory_size": (128, 10_240), "reserved_concurrent_executions": (1, 1_000_000)}


def _validate_provider_settings(settings: ProviderSettingValues) -> None:
    given = {name: value for name, value in vars(settings).items() if value is not None}
    for name, expected in _PROP_TYPES.items():
        check_prop_type(name, given.get(name), expected)
    for name, (least, most) in _ALLOWED_RANGE_BY_PROP.items():
        value = given.get(name, least)
        if not (type(value) is int and least <= value <= most) and not (
            isinstance(value, float) and is_cdk_token(value)
        ):
            raise PropertyLocation(name).invalid_value_error(value, f"a whole number from {least} to {most}")
    if hasattr(settings.encryption_key, "alias_name"):
        raise InvalidPropertyValue(
            "encryption_key is an alias, but an IAM policy can name only a key. Use Key.from_lookup or Key.from_key_arn"
        )
    policy = settings.log_removal_policy
    if policy is RemovalPolicy.SNAPSHOT or not isinstance(policy, RemovalPolicy | None):
        raise PropertyLocation("log_removal_policy").invalid_value_error(
            policy, "DESTROY, RETAIN or RETAIN_ON_UPDATE_OR_DELETE"
        )
    for name in ("vpc_subnets", "security_groups"):
        if name in given and not settings.vpc:
            raise InvalidPropertyValue(f"{name} is given, which needs a vpc")
    if settings.security_groups is not None and not 1 <= len(settings.security_groups) <= 5:
        raise InvalidPropertyValue(
            f"security_groups has {len(settings.security_groups)} groups, but Lambda takes from 1 to 5"
        )


def _check_vpc_and_key_are_in_stack_region(settings: ProviderSettingValues, stack: Stack) -> None:
    for name, resource in (("vpc", settings.vpc), ("encryption_key", settings.encryption_key)):
        region = resource.env.region if resource else stack.region
        if region != stack.region and not (Token.is_unresolved(region) or Token.is_unresolved(stack.region)):
            raise InvalidPropertyValue(
                f"{name} is in {region}, but this stack is in {stack.region}. Apply settings to each stack"
            )
