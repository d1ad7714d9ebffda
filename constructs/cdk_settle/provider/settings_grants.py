"""The permissions that a function or state machine needs when ProviderSettings adds a VPC, a KMS key or tracing."""

from __future__ import annotations

from aws_cdk import aws_iam as iam

from cdk_settle_handlers.model.iam import IamAllowStatement, StackIamContext

# Lambda refuses a role unless these actions are allowed on all resources.
LAMBDA_NETWORK_INTERFACE_GRANT = IamAllowStatement(
    [
        "ec2:AssignPrivateIpAddresses",
        "ec2:CreateNetworkInterface",
        "ec2:DeleteNetworkInterface",
        "ec2:DescribeNetworkInterfaces",
        "ec2:DescribeSubnets",
        "ec2:UnassignPrivateIpAddresses",
    ]
)
XRAY_WRITE_GRANT = IamAllowStatement(["xray:PutTelemetryRecords", "xray:PutTraceSegments"])
XRAY_WRITE_AND_SAMPLE_GRANT = IamAllowStatement(
    [*XRAY_WRITE_GRANT.actions, "xray:GetSamplingRules", "xray:GetSamplingTargets"]
)


def kms_grant_for_state_machine(scope: StackIamContext, key_arn: str) -> IamAllowStatement:
    """Allow use of the KMS key for state machine data.

    The statement cannot name the state machine, which depends on the roles that get the statement.
    """
    machines = {"kms:EncryptionContext:aws:states:stateMachineArn": scope.arn("states", "stateMachine:*")}
    return IamAllowStatement(["kms:Decrypt", "kms:GenerateDataKey"], [key_arn], {"StringLike": machines})


def key_policy_statement_for_log_groups(scope: StackIamContext) -> iam.PolicyStatement:
    """A key policy statement that lets CloudWatch Logs use the key.

    The statement cannot name the log group, which depends on the key.
    """
    return iam.PolicyStatement(
        principals=[iam.ServicePrincipal(f"logs.{scope.region}.amazonaws.com")],
        actions=["kms:Decrypt", "kms:DescribeKey", "kms:Encrypt", "kms:GenerateDataKey*", "kms:ReEncrypt*"],
        resources=["*"],
        conditions={"ArnLike": {"kms:EncryptionContext:aws:logs:arn": scope.arn("logs", "log-group:*")}},
    )
