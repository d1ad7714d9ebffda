"""The IAM permissions that each of CloudFormation's read operations requires."""

from collections.abc import Callable, Iterator

from cdk_settle_testing.cloudformation.stack import Stack
from cdk_settle_testing.iam.policy import Permission
from cdk_settle_testing.iam.rules import Authorization, CallToAuthorize


def authorization(find_stack: Callable[[str], Stack | None]) -> Authorization:
    def on_stack(call: CallToAuthorize) -> Iterator[Permission]:
        name = call.params.get("StackName", "*")
        found = find_stack(name)
        yield call.permission(
            found.stack_id if found else name if name.startswith("arn:") else call.arn("stack", f"{name}/*")
        )

    return Authorization(
        prefix="cloudformation",
        denial=("AccessDenied", 403),
        rules={
            "DescribeStacks DescribeStackEvents DescribeStackResource DescribeStackResources": on_stack,
            "ListStackResources GetTemplate": on_stack,
        },
    )
