"""New addresses for the same resources."""

from dataclasses import astuple

from gauntlet import by_hand, readings
from gauntlet.blueprints import ANNEX, ESTATE, Adoption, Loose
from gauntlet.readings import MARKERS
from gauntlet.stage import expect, stage
from gauntlet.stages.claims import estate_items, expect_held, expect_only_tags_written, expect_service_on, trio
from gauntlet.trial import Trial
from gauntlet.watch import Watch


@stage(
    "rename",
    control="Leave out moved_from",
    symptom=r"moved_from keeps the ids: missing \S+:compute-environment/\S+; unexpected \S+:compute-environment/\S+",
)
def rename(trial: Trial) -> str:
    cloud, estate = trial.cloud, trial.estate()
    ids, before, watch = trio(trial), estate_items(trial), Watch(cloud)

    trial.deploy(estate.but(renamed=True, without_moved_from="Jobs" if trial.planted else None))

    expect("moved_from keeps the ids", set(readings.live(cloud)), set(astuple(ids)))
    template = cloud.client("cloudformation").get_template(StackName=ESTATE)["TemplateBody"]
    tops = {one["Metadata"]["aws:cdk:path"].split("/")[1] for one in template["Resources"].values()}
    new_ids = {"NewCluster", "NewWeb", "NewJobs", "NewSpark"}
    expect("The stack has the new paths", tops & new_ids, new_ids)
    expect_held(trial, ids)
    expect("moved_from creates and deletes nothing", estate_items(trial), before)
    expect("moved_from writes nothing", watch.written(), [])

    for id in astuple(ids):
        expect("Release exits 0", trial.settle("release", id, "--yes").status, 0)
    left = {key for one in readings.live(cloud).values() for key in one.tags} & MARKERS
    expect("Release removes the markers", left, set())
    trial.deploy(Adoption(ids, by_hand.read_wiring(cloud)))
    # The old stack sends its Deletes only now, for resources that another stack holds.
    trial.deploy(Loose(ids.environment))

    expect_held(trial, ids, ANNEX)
    expect("The move creates and deletes nothing", estate_items(trial, ESTATE, ANNEX), before)
    expect_only_tags_written(watch)
    expect_service_on(trial, ids.cluster)
    return (
        f"moved_from on {len(new_ids)} constructs: 0 writes. Then all 3 kinds went to another stack by release and "
        f"adopt, and the old stack dropped them: {len(watch.writes())} writes, all tags. All {len(before)} ids stayed."
    )
