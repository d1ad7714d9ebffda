"""An EMR cluster, and the edits that a data engineer makes to it in a week."""

from aws_cdk import Size, Stack, Tags

from cdk_settle import EmrCluster, EmrStep, EmrVolume, RunningSteps
from tests.gauntlet.blueprints import CURRENT_CLUSTER, Busy


def add_busy_cluster(stack: Stack, busy: Busy) -> None:
    edits = busy.edits
    is_respelt, is_renamed = "write defaults out" in edits, "rename the construct" in edits
    report = f"s3://jobs/report-{2 if 'change a step' in edits else 1}.py"
    cluster = EmrCluster(
        stack,
        "Analytics" if is_renamed else "Spark",
        moved_from="Spark" if is_renamed else None,
        release_label="emr-7.6.0" if "raise the release" in edits else "emr-7.5.0",
        applications=["hadoop", "spark"] if is_respelt else ["Spark", "Hadoop"],
        core_volumes=[
            EmrVolume(Size.gibibytes(64), iops=3000, throughput=125) if is_respelt else EmrVolume(Size.gibibytes(64))
        ],
        core_instance_count=3 if "resize and tag" in edits else 2,
        steps=[
            *([] if "remove a step" in edits else [EmrStep("prepare", ["hdfs", "dfs", "-mkdir", "/data"])]),
            *([EmrStep.spark("report", report)] if "append a step" in edits else []),
        ],
        running_steps=RunningSteps.CANCEL if busy.cancels_steps else RunningSteps.FINISH,
    )
    cluster.add_stable_reference(parameter_name=CURRENT_CLUSTER)
    if "resize and tag" in edits:
        Tags.of(stack).add("team", "data")
