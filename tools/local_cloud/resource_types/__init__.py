"""The CloudFormation resource types that MiniStack lacks, or would keep away from the test cloud."""

from local_cloud.resource_types import attributes, batch, cdk_helpers, ec2, ecs, emr, s3, scaling


def install() -> None:
    for module in (batch, cdk_helpers, ec2, ecs, emr, scaling):
        for resource_type in module.TYPES:
            resource_type().register()
    ec2.amend_security_group()
    s3.amend_bucket()
    attributes.add_repeated_properties()
