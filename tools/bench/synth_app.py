"""The app that the synth benchmark runs: `python -m bench.synth_app settle|native COUNT`."""

import sys

from aws_cdk import App, Stack, Tags
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_ecs as ecs


def synthesize(library: str, count: int) -> None:
    app = App()
    stack = Stack(app, "App")
    Tags.of(stack).add("team", "web")
    vpc = ec2.Vpc(stack, "Vpc", max_azs=2)
    for number in range(count):
        if library == "native":
            ecs.Cluster(stack, f"Web{number}", vpc=vpc, container_insights_v2=ecs.ContainerInsights.ENABLED)
        else:
            from cdk_settle import EcsCluster  # The native app must not spend time on this import.

            EcsCluster(stack, f"Web{number}", vpc=vpc, container_insights=ecs.ContainerInsights.ENABLED)
    app.synth()


if __name__ == "__main__":
    synthesize(sys.argv[1], int(sys.argv[2]))
