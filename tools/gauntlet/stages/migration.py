"""From native constructs to ours, without touching what runs."""

from gauntlet import by_hand, inventory, readings
from gauntlet.blueprints import Estate, Loose, Twin
from gauntlet.readings import MARKERS, READY
from gauntlet.stage import expect, stage
from gauntlet.stages.claims import estate_items, expect_held, expect_only_tags_written, expect_service_on, trio
from gauntlet.trial import Trial
from gauntlet.watch import Watch

TWIN_CENSUS = {
    "VPC": 1,
    "subnet": 6,
    "route table": 7,  # One is the VPC's own, like one security group.
    "internet gateway": 1,
    "NAT gateway": 1,
    "elastic IP": 1,
    "security group": 7,
    "load balancer": 1,
    "listener": 2,
    "listener rule": 2,
    "target group": 2,
    "namespace": 1,
    "log group": 1,
    "role": 6,
    "instance profile": 1,
    "ECS cluster": 2,  # One is Batch's.
    "ECS service": 1,
    "task definition": 2,
    "scalable target": 1,
    "scaling policy": 2,
    "compute environment": 1,
    "job queue": 1,
    "EMR cluster": 1,
}


def deploy_twin(trial: Trial, *, queue: bool = True) -> None:
    trial.deploy(Twin(queue=queue))
    by_hand.launch_spark(trial.cloud, by_hand.read_wiring(trial.cloud))


@stage(
    "cold-deploy", control="One resource left out", symptom="The whole twin is there: job queue: found 0, expected 1"
)
def cold_deploy(trial: Trial) -> str:
    cloud = trial.cloud
    deploy_twin(trial, queue=not trial.planted)

    items = estate_items(trial)
    census = inventory.census(items)
    expect("The whole twin is there", {kind: census.get(kind, 0) for kind in TWIN_CENSUS}, TWIN_CENSUS)
    alive = readings.live(cloud).values()
    expect("Each kind is ready", {one.service: one.state for one in alive}, READY)
    keys = {key for one in alive for key in one.tags}
    keys.update(readings.every(cloud, "ec2", "describe_tags", "Tags[].Key"))
    keys.update(
        readings.every(cloud, "resourcegroupstaggingapi", "get_resources", "ResourceTagMappingList[].Tags[].Key")
    )
    expect("Nothing carries a marker", keys & MARKERS, set())
    return (
        f"{len(items)} resources of {len(census)} types; ECS ACTIVE, Batch VALID, EMR WAITING; no marker among "
        f"{len(keys)} tag keys. The emulator has no AWS::EMR::Cluster, so boto3 launched that one."
    )


@stage("migrate", control="Expect one fewer", symptom="Markers are added: found 3, expected 2")
def migrate(trial: Trial) -> str:
    cloud = trial.cloud
    if trial.deployed is None:
        deploy_twin(trial)
    ids, before, watch = trio(trial), estate_items(trial), Watch(cloud)

    trial.deploy(Twin(retain=True))
    trial.deploy(Loose(ids.environment))
    trial.deploy(Estate(adopt=ids))

    marked = [one for one in readings.live(cloud).values() if one.tags.keys() >= MARKERS]
    expect("Markers are added", len(marked), 2 if trial.planted else 3)

    trial.deploy(Estate())

    expect_held(trial, ids)
    expect("Nothing is created or deleted", estate_items(trial), before)
    expect_only_tags_written(watch)
    expect_service_on(trial, ids.cluster)
    return (
        f"Retain, remove, adopt, drop adopt. All {len(before)} ids are the same, apart from the new provider; "
        f"{len(marked)} resources gained markers; the {len(watch.writes())} writes were all tags; the service is "
        "ACTIVE on its cluster. The emulator runs no tasks, so it cannot show that traffic went on."
    )
