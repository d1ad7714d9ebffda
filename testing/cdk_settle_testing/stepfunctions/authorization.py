"""The IAM permissions that each Step Functions operation requires."""

from collections.abc import Iterator

from cdk_settle_testing.iam.policy import Permission
from cdk_settle_testing.iam.rules import Authorization, CallToAuthorize, on_parameter
from cdk_settle_testing.stepfunctions.execution import Execution


def authorization(executions: list[Execution]) -> Authorization:
    def describe_execution(call: CallToAuthorize) -> Iterator[Permission]:
        """Yield the action, and kms:Decrypt on the key that the state machine had when the execution started."""
        yield call.permission(arn := call.params["executionArn"])
        for machine in (one.machine for one in executions if one.arn == arn):
            if machine.key:
                yield Permission(
                    "kms:Decrypt", machine.key, {"kms:EncryptionContext:aws:states:stateMachineArn": machine.arn}
                )

    return Authorization(
        prefix="states",
        rules={
            "StartExecution ListExecutions": on_parameter("stateMachine", "stateMachineArn"),
            "DescribeExecution GetExecutionHistory": describe_execution,
            "StopExecution": on_parameter("execution", "executionArn"),
        },
    )
