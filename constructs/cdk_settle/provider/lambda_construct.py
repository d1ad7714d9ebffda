"""The base of the constructs that run a Lambda function of the library's, which ProviderSettings configures."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from aws_cdk import AspectPriority, Aspects, Duration, IAspect, RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from cdk_settle_handlers.model.iam import Grant

from ..synth.hooks import add_validation
from ..synth.nag_findings import NagReason
from . import nag_reasons, settings_grants
from .policy import STACK_SCOPE, policy_document, policy_statements

if TYPE_CHECKING:
    from pathlib import Path

    from aws_cdk import aws_ec2 as ec2
    from aws_cdk import aws_kms as kms

    from .network import Network

MEMORY_SIZE = 256


@dataclass(frozen=True, kw_only=True)
class SettingValues:
    """The arguments of ProviderSettings."""

    vpc: ec2.IVpc | None = None
    vpc_subnets: ec2.SubnetSelection | None = None
    security_groups: Sequence[ec2.ISecurityGroup] | None = None
    check_network: bool | None = None
    role: iam.IRole | None = None
    waiter_role: iam.IRole | None = None
    encryption_key: kms.IKey | None = None
    log_retention: logs.RetentionDays | None = None
    log_removal_policy: RemovalPolicy | None = None
    tracing: lambda_.Tracing | None = None
    memory_size: int | None = None
    reserved_concurrent_executions: int | None = None


class SettingsAspect:
    """The base of ProviderSettings, by which a host knows one."""


def settings_in_scope(host: Construct) -> list[SettingsAspect]:
    """The outermost first. One that was repeated further in, to get into a Stage, keeps its outer place."""
    aspects = (aspect for scope in host.node.scopes for aspect in Aspects.of(scope).all)
    return list(dict.fromkeys(one for one in aspects if isinstance(one, SettingsAspect)))


class LambdaConstruct(Construct):
    _settings: SettingValues | None = None
    _network: Network | None = None

    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        # An aspect does not enter a Stage that was made after it was applied.
        for settings in settings_in_scope(self)[:1]:
            Aspects.of(self).add(cast(IAspect, settings), priority=AspectPriority.MUTATING)

    @property
    def _nag_reasons(self) -> Sequence[NagReason]:
        return nag_reasons.FUNCTION

    def _create_function(
        self, *, description: str, handler: str, code: Path, timeout: int, retries: int | None
    ) -> None:
        """Its parts are CDK's own constructs, so that an app's property injectors reach them."""
        self._log_group = logs.LogGroup(
            self, "Logs", retention=logs.RetentionDays.THREE_MONTHS, removal_policy=RemovalPolicy.DESTROY
        )
        # Without logs:CreateLogGroup, a late log line cannot bring the group back after a destroy.
        self._execution_grants = [Grant(["logs:CreateLogStream", "logs:PutLogEvents"], [self._log_group.log_group_arn])]
        """What Lambda itself needs of the function's role."""
        self._role = self._create_role("Role", "lambda.amazonaws.com", self._execution_grants)
        self._function = lambda_.Function(
            self,
            "Function",
            description=description,
            runtime=lambda_.Runtime.PYTHON_3_13,
            architecture=lambda_.Architecture.ARM_64,
            handler=handler,
            code=lambda_.Code.from_asset(str(code)),
            role=self._role,
            log_group=self._log_group,
            memory_size=MEMORY_SIZE,
            timeout=Duration.seconds(timeout),
            retry_attempts=retries,
        )
        # Whatever an injector says: the code depends on the timeout, and a name would change the ServiceToken.
        self._cfn_function = cast(lambda_.CfnFunction, self._function.node.default_child)
        self._cfn_function.timeout, self._cfn_function.function_name = timeout, None
        self._is_in_a_vpc = self._function.is_bound_to_vpc
        if self._is_in_a_vpc:
            self._allow_function_role(settings_grants.NETWORK_INTERFACES)

    def _create_role(self, id: str, service: str, grants: Sequence[Grant]) -> iam.Role:
        policies = {id: iam.PolicyDocument.from_json(policy_document(grants))}
        return iam.Role(self, id, assumed_by=iam.ServicePrincipal(service), inline_policies=policies)

    def _configure(self, settings: SettingValues) -> None:
        """Raises `Invalid` for settings that this stack cannot use."""
        self._settings = settings
        function, log_group = self._cfn_function, cast(logs.CfnLogGroup, self._log_group.node.default_child)
        if settings.vpc:
            from .network import Network  # CDK's EC2 module is slow to import.

            self._network = Network(self, settings.vpc, settings.vpc_subnets, settings.security_groups)
            self._network.place(function)
            self._allow_function_role(settings_grants.NETWORK_INTERFACES)
        if key := settings.encryption_key:
            key.add_to_resource_policy(settings_grants.for_log_groups(STACK_SCOPE))
            function.kms_key_arn = log_group.kms_key_id = key.key_arn
        if settings.log_retention is logs.RetentionDays.INFINITE:
            log_group.retention_in_days = None
        elif settings.log_retention:
            # Only CDK knows the number of days that a member stands for.
            log_group.add_property_override("RetentionInDays", settings.log_retention)
        if settings.log_removal_policy:
            log_group.apply_removal_policy(settings.log_removal_policy)
        if settings.tracing is lambda_.Tracing.DISABLED:
            function.tracing_config = None
        elif settings.tracing:
            mode = "Active" if settings.tracing is lambda_.Tracing.ACTIVE else "PassThrough"
            function.tracing_config = lambda_.CfnFunction.TracingConfigProperty(mode=mode)
            self._allow_function_role(settings_grants.WRITE_TRACES)

    def _refuse(self, problem: str) -> None:
        """An error that an aspect raises would reach the user wrapped in jsii's."""
        self._settings = self._settings or SettingValues()
        add_validation(self, lambda: [problem])

    def _allow_function_role(self, grant: Grant) -> None:
        """In the role's default policy, which the function depends on: Lambda checks these when it is deployed."""
        if grant not in self._execution_grants:
            self._execution_grants.append(grant)
            self._role.add_to_principal_policy(*policy_statements([grant]))

    def _network_problems(self, grants: Collection[Grant]) -> Iterator[str]:
        """Call at the end of synth, with what the function's code may do."""
        if (self._network or self._is_in_a_vpc) and not (self._settings and self._settings.check_network is False):
            from . import reachability

            yield from reachability.problems(self, self._network, grants)
