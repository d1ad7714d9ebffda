"""An emulated AWS account on loopback, for the real `cdk` command.

MiniStack serves CloudFormation, Lambda, Step Functions and most other services; the test cloud serves ECS, Batch and
EMR. Step Functions waits take no real time: they move the test cloud's clock.

    with LocalCloud() as cloud:
        cloud.run(["cdk", "deploy", "--require-approval", "never"], cwd=app_folder)
        cloud.client("ecs").list_clusters()

Resources of a stack are handled one at a time, in dependency order. To make a stack fail after some resource, add
`FAILING_RESOURCE` to its template with a `DependsOn`.
"""

from local_cloud.cloud import FAILING_RESOURCE, LocalCloud, LocalCloudError

__all__ = ["FAILING_RESOURCE", "LocalCloud", "LocalCloudError"]
