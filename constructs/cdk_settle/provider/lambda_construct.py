"""The base class of the constructs with one of the library's Lambda functions, which ProviderSettings configures."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from aws_cdk import AspectPriority, Aspects, Duration, IAspect, RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from cdk_settle_handlers.model.iam import IamAllowStatement

from ..synth.hooks import add_synth_validation
from ..synth.nag_findings import NagSuppression
from . import nag_reasons, settings_grants
from .policy import CURRENT_STACK_ARN_PARTS, policy_document, policy_statements

if TYPE_CHECKING:
    from pathlib import Path

    from aws_cdk import aws_ec2 as ec2
    from aws_cdk import aws_kms as kms

    from .network import LambdaVpcConfig

DEFAULT_LAMBDA_MEMORY_MB = 256


@dataclass(frozen=True, kw_only=True)
class ProviderSettingValues:
    """The values that were passed to ProviderSettings."""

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


class ProviderSettingsAspectBase:
    """The base class of ProviderSettings, which lets this module recognise that aspect without an import cycle."""


def provider_settings_in_scope(construct: Construct) -> list[ProviderSettingsAspectBase]:
    """The ProviderSettings that apply to a construct, outermost first.

    Settings that were added again to reach into a Stage keep their outer position.
    """
    aspects = (aspect for scope in construct.node.scopes for aspect in Aspects.of(scope).all)
    return list(dict.fromkeys(one for one in aspects if isinstance(one, ProviderSettingsAspectBase)))


class LambdaConstruct(Construct):
    _provider_settings: ProviderSettingValues | None = None
    _vpc_config: LambdaVpcConfig | None = None

    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        # An aspect does not enter a Stage that was created after the aspect was added, so the settings are added here
        # too.
        for settings in provider_settings_in_scope(self)[:1]:
            Aspects.of(self).add(cast(IAspect, settings), priority=AspectPriority.MUTATING)

    @property
    def _nag_suppressions(self) -> Sequence[NagSuppression]:
        return nag_reasons.LAMBDA_FUNCTION_NAG_SUPPRESSIONS

    def _create_function(
        self, *, description: str, handler: str, code: Path, timeout: int, retries: int | None
    ) -> None:
        """Create the function, role and log group from CDK's L2 constructs, so that property injectors apply."""
        self._log_group = logs.LogGroup(
            self, "Logs", retention=logs.RetentionDays.THREE_MONTHS, removal_policy=RemovalPolicy.DESTROY
        )
        # The role lacks logs:CreateLogGroup, so that a late log line cannot re-create the log group after the stack is
        # deleted.
        self._execution_grants = [
            IamAllowStatement(["logs:CreateLogStream", "logs:PutLogEvents"], [self._log_group.log_group_arn])
        ]
        """The permissions that the Lambda service needs in the function's role, for logs, VPC access and tracing."""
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
            memory_size=DEFAULT_LAMBDA_MEMORY_MB,
            timeout=Duration.seconds(timeout),
            retry_attempts=retries,
        )
        # Undo any property injector: the handler relies on the timeout, and a function name would change the
        # ServiceToken.
        self._cfn_function = cast(lambda_.CfnFunction, self._function.node.default_child)
        self._cfn_function.timeout, self._cfn_function.function_name = timeout, None
        self._is_in_vpc_by_injector = self._function.is_bound_to_vpc
        if self._is_in_vpc_by_injector:
            self._grant_to_function_role(settings_grants.LAMBDA_NETWORK_INTERFACE_GRANT)

    def _create_role(self, id: str, service: str, grants: Sequence[IamAllowStatement]) -> iam.Role:
        policies = {id: iam.PolicyDocument.from_json(policy_document(grants))}
        return iam.Role(self, id, assumed_by=iam.ServicePrincipal(service), inline_policies=policies)

    def _apply_provider_settings(self, settings: ProviderSettingValues) -> None:
        """Apply ProviderSettings. Raises `Invalid` for settings that this stack cannot use."""
        self._provider_settings = settings
        function, log_group = self._cfn_function, cast(logs.CfnLogGroup, self._log_group.node.default_child)
        if settings.vpc:
            from .network import LambdaVpcConfig  # CDK's EC2 module is slow to import.

            self._vpc_config = LambdaVpcConfig(self, settings.vpc, settings.vpc_subnets, settings.security_groups)
            self._vpc_config.attach_function(function)
            self._grant_to_function_role(settings_grants.LAMBDA_NETWORK_INTERFACE_GRANT)
        if key := settings.encryption_key:
            key.add_to_resource_policy(settings_grants.key_policy_statement_for_log_groups(CURRENT_STACK_ARN_PARTS))
            function.kms_key_arn = log_group.kms_key_id = key.key_arn
        if settings.log_retention is logs.RetentionDays.INFINITE:
            log_group.retention_in_days = None
        elif settings.log_retention:
            # An override lets CDK convert the enum member to its number of days, which Python cannot read.
            log_group.add_property_override("RetentionInDays", settings.log_retention)
        if settings.log_removal_policy:
            log_group.apply_removal_policy(settings.log_removal_policy)
        if settings.tracing is lambda_.Tracing.DISABLED:
            function.tracing_config = None
        elif settings.tracing:
            mode = "Active" if settings.tracing is lambda_.Tracing.ACTIVE else "PassThrough"
            function.tracing_config = lambda_.CfnFunction.TracingConfigProperty(mode=mode)
            self._grant_to_function_role(settings_grants.XRAY_WRITE_GRANT)

    def _add_validation_error(self, problem: str) -> None:
        """Report a problem through a validation, since jsii would wrap an exception that an aspect raises."""
        self._provider_settings = self._provider_settings or ProviderSettingValues()
        add_synth_validation(self, lambda: [problem])

    def _grant_to_function_role(self, grant: IamAllowStatement) -> None:
        """Add a statement to the default policy of the Lambda function's role.

        The function depends on that policy, and Lambda checks these permissions when the function is deployed.
        """
        if grant not in self._execution_grants:
            self._execution_grants.append(grant)
            self._role.add_to_principal_policy(*policy_statements([grant]))

    def _vpc_reachability_errors(self, grants: Collection[IamAllowStatement]) -> Iterator[str]:
        """Report why a Lambda function in a VPC could not reach the AWS services that its IAM policy names."""
        if (self._vpc_config or self._is_in_vpc_by_injector) and not (
            self._provider_settings and self._provider_settings.check_network is False
        ):
            from . import reachability

            yield from reachability.vpc_reachability_errors(self, self._vpc_config, grants)
