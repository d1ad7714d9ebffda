"""An emulated AWS account on loopback, for the real `cdk` command.

It is the test cloud of `cdk_settle_testing` behind HTTPS. Functions run the code that was deployed, each in a process
of its own. Waiting takes no real time: it moves the cloud's clock.

    with LoopbackCloud() as cloud:
        cloud.run(["cdk", "deploy", "--require-approval", "never"], cwd=app_folder)
        cloud.client("cloudformation").list_stacks()

Resources of a stack are handled in parallel, as far as their dependencies allow. To make a stack fail after some
resource, add `FAILING_RESOURCE` to its template with a `DependsOn`.
"""

from local_cloud.cloud import FAILING_RESOURCE, LoopbackCloud, LoopbackCloudError

__all__ = ["FAILING_RESOURCE", "LoopbackCloud", "LoopbackCloudError"]
