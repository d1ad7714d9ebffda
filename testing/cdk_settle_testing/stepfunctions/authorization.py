"""The IAM permissions that each Step Functions operation requires."""

from collections.abc import Iterator

from cdk_settle_testing.iam.policy import RequiredPermission
from cdk_settle_testing.iam.rules import CallToAuthorize, ServiceIamRules, require_action_on_named_resource
from cdk_settle_testing.stepfunctions.execution import StateMachineExecution


def step_functions_iam_rules(executions: list[StateMachineExecution]) -> ServiceIamRules:
    def describe_execution(call: CallToAuthorize) -> Iterator[RequiredPermission]:
        """Yield the permissions for DescribeExecution, with kms:Decrypt on the key that the execution started with."""
        yield call.required_permission(arn := call.params["executionArn"])
        for machine in (one.machine for one in executions if one.arn == arn):
            if machine.key:
                yield RequiredPermission(
                    "kms:Decrypt", machine.key, {"kms:EncryptionContext:aws:states:stateMachineArn": machine.arn}
                )

    return ServiceIamRules(
        prefix="states",
        rules={
            "StartExecution ListExecutions": require_action_on_named_resource("stateMachine", "stateMachineArn"),
            "DescribeExecution GetExecutionHistory": describe_execution,
            "StopExecution": require_action_on_named_resource("execution", "executionArn"),
        },
    )
