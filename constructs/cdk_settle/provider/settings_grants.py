"""What AWS's services need in order to run a function or a state machine with a VPC, a key or tracing."""

from __future__ import annotations

from aws_cdk import aws_iam as iam

from cdk_settle_handlers.model.iam import Grant, Scope

# Lambda refuses a role that has these on less than all resources.
NETWORK_INTERFACES = Grant(
    [
        "ec2:AssignPrivateIpAddresses",
        "ec2:CreateNetworkInterface",
        "ec2:DeleteNetworkInterface",
        "ec2:DescribeNetworkInterfaces",
        "ec2:DescribeSubnets",
        "ec2:UnassignPrivateIpAddresses",
    ]
)
WRITE_TRACES = Grant(["xray:PutTelemetryRecords", "xray:PutTraceSegments"])
WRITE_AND_SAMPLE_TRACES = Grant([*WRITE_TRACES.actions, "xray:GetSamplingRules", "xray:GetSamplingTargets"])


def use_key_for_waiter(scope: Scope, key_arn: str) -> Grant:
    """It cannot name the waiter, which depends on the roles that need this."""
    machines = {"kms:EncryptionContext:aws:states:stateMachineArn": scope.arn("states", "stateMachine:*")}
    return Grant(["kms:Decrypt", "kms:GenerateDataKey"], [key_arn], {"StringLike": machines})


def for_log_groups(scope: Scope) -> iam.PolicyStatement:
    """For the key's policy. It cannot name the log group, which depends on the key."""
    return iam.PolicyStatement(
        principals=[iam.ServicePrincipal(f"logs.{scope.region}.amazonaws.com")],
        actions=["kms:Decrypt", "kms:DescribeKey", "kms:Encrypt", "kms:GenerateDataKey*", "kms:ReEncrypt*"],
        resources=["*"],
        conditions={"ArnLike": {"kms:EncryptionContext:aws:logs:arn": scope.arn("logs", "log-group:*")}},
    )
