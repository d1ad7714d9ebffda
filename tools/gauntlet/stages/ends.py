"""From nothing, and back to nothing."""

from gauntlet import by_hand, inventory, structure
from gauntlet.blueprints import Estate
from gauntlet.stage import expect, stage
from gauntlet.stages.claims import estate_items, expect_empty_plan, expect_held, trio
from gauntlet.stages.migration import deploy_twin
from gauntlet.trial import Trial


@stage("greenfield", control="Drop one from the inventory", symptom=r"It is built like the twin: missing job queue \w+")
def greenfield(trial: Trial) -> str:
    with Trial.start(trial.assemblies) as other:
        deploy_twin(other)
        twins_items = estate_items(other)
        twin = structure.describe(other.cloud, twins_items)

    trial.deploy(Estate())
    by_hand.let_time_pass(trial.cloud)  # The twin's service has had time to start its tasks.

    items = {item for item in estate_items(trial) if not (trial.planted and item.kind == "job queue")}
    expect("It is built like the twin", structure.describe(trial.cloud, items), twin)
    # Two of a kind that have only generated ids share one description.
    expect("It has as many of each kind", inventory.census(items), inventory.census(twins_items))
    expect_held(trial, trio(trial))
    expect_empty_plan(trial, Estate())
    return (
        f"{len(items)} resources, whose descriptions equal the twin's in a second account. Left aside: markers, the "
        f"provider, {structure.LISTED_DIFFERENCES}."
    )


@stage(
    "teardown",
    control="Leave one resource",
    symptom=r"The account is as it was: unexpected ECS cluster \S+:cluster/fargate-estate",
)
def teardown(trial: Trial) -> str:
    cloud, estate = trial.cloud, trial.estate(retain_cluster=trial.planted)
    made = inventory.take(cloud) - trial.pristine

    expect("Destroy exits 0", trial.destroy(estate), 0)

    expect("The account is as it was", inventory.take(cloud), trial.pristine)
    return (
        f"One destroy removed {len(made)} resources of {len(inventory.census(made))} types. The {len(trial.pristine)} "
        "left are those from before the first deploy. The assets that cdk put in its bootstrap bucket are not counted."
    )
