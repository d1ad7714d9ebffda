"""The IAM permissions that each of CloudFormation's read operations requires."""

from collections.abc import Callable, Iterator

from cdk_settle_testing.cloudformation.stack import Stack
from cdk_settle_testing.iam.policy import RequiredPermission
from cdk_settle_testing.iam.rules import CallToAuthorize, ServiceIamRules


def cloudformation_iam_rules(find_stack: Callable[[str], Stack | None]) -> ServiceIamRules:
    def on_stack(call: CallToAuthorize) -> Iterator[RequiredPermission]:
        name = call.params.get("StackName", "*")
        found = find_stack(name)
        yield call.required_permission(
            found.stack_id if found else name if name.startswith("arn:") else call.arn("stack", f"{name}/*")
        )

    return ServiceIamRules(
        prefix="cloudformation",
        access_denied_code_and_status=("AccessDenied", 403),
        rules={
            "DescribeStacks DescribeStackEvents DescribeStackResource DescribeStackResources": on_stack,
            "ListStackResources GetTemplate": on_stack,
        },
    )
