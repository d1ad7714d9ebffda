"""The app of the command's end-to-end tests.

Under `cdk`, the context key `variant` picks what it declares. Given a folder, it writes an assembly of each variant.
"""

import sys
from pathlib import Path

from aws_cdk import App, CfnOutput, CfnParameter, CfnResource, NestedStack, RemovalPolicy, Stack
from aws_cdk import aws_ecs as ecs

from cdk_settle import BatchFargateEnvironment, EcsCluster, EmrCluster

SECRET = "correct-horse-battery"
VARIANTS = ("first", "native", "removed", "adopting")


def shop(app, *, second):
    stack = Stack(app, "Shop")
    web = EcsCluster(stack, "Web", cluster_name="web", tags={"team": "store" if second else "web"})
    jobs = BatchFargateEnvironment(stack, "Jobs", max_vcpus=8, spot=second)
    hive = {"Classification": "hive-site", "Properties": {"javax.jdo.option.ConnectionPassword": SECRET}}
    EmrCluster(stack, "Spark", release_label="emr-7.5.0", configurations=[hive])
    pin = CfnParameter(stack, "Pin", no_echo=True, default=SECRET).value_as_string
    EcsCluster(NestedStack(stack, "Inner"), "Deep", cluster_name="deep", tags={"peer": web.cluster_name, "pin": pin})
    note = {"Type": "String", "Value": f"{SECRET}-{second}"}
    CfnResource(stack, "Note", type="AWS::SSM::Parameter", properties=note)
    CfnOutput(stack, "JobsArn", value=jobs.compute_environment_arn)
    if not second:
        EcsCluster(stack, "Old", cluster_name="old", removal_policy=RemovalPolicy.RETAIN)
        EcsCluster(stack, "Spare", cluster_name="spare", removal_policy=RemovalPolicy.RETAIN)


def declare(app, variant):
    if variant == "native":
        cluster = ecs.CfnCluster(Stack(app, "Legacy"), "Cluster", cluster_name="legacy")
        cluster.apply_removal_policy(RemovalPolicy.RETAIN)
    elif variant == "removed":
        for name in ("Legacy", "Shop"):
            CfnResource(Stack(app, name), "Handle", type="AWS::CloudFormation::WaitConditionHandle")
    elif variant == "adopting":
        EcsCluster(Stack(app, "Modern"), "Cluster", adopt="legacy")
    else:
        shop(app, second=variant == "second")
        CfnResource(Stack(app, "Bystander"), "Handle", type="AWS::CloudFormation::WaitConditionHandle")
    app.synth()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        for name in VARIANTS:
            declare(App(outdir=str(Path(sys.argv[1], name))), name)
    else:
        app = App()
        declare(app, app.node.try_get_context("variant") or "first")
