"""Claims that several stages make."""

from dataclasses import astuple

from gauntlet import inventory, readings
from gauntlet.blueprints import CLUSTER_NAME, ESTATE, Blueprint, Trio
from gauntlet.inventory import Item
from gauntlet.readings import MARKERS
from gauntlet.stage import expect
from gauntlet.trial import Answer, Trial
from gauntlet.watch import TAGGING, Watch


def trio(trial: Trial) -> Trio:
    """The ids of an account that has one of each kind."""
    found = list(readings.live(trial.cloud).values())
    expect("There is one of each kind", sorted(one.service for one in found), ["batch", "ecs", "emr"])
    ids = {one.service: one.id for one in found}
    return Trio(ids["ecs"], ids["batch"], ids["emr"])


def estate_items(trial: Trial, *stacks: str) -> frozenset[Item]:
    """What the account has gained, apart from the stacks themselves and their providers."""
    gained = inventory.take(trial.cloud) - trial.pristine
    for stack in stacks or (ESTATE,):
        gained -= {Item("stack", stack), *inventory.of_the_provider(gained, readings.physical_ids(trial.cloud, stack))}
    return gained


def expect_held(trial: Trial, ids: Trio, stack: str = ESTATE) -> None:
    """These alone are alive, the stack lists each, and all four markers are there and point back to it."""
    stack_id = readings.describe_stack(trial.cloud, stack)["StackId"]
    logical_ids = {id: logical_id for logical_id, id in readings.physical_ids(trial.cloud, stack).items()}
    found = {
        id: (one.tags.keys() & MARKERS, one.tags.get("settle:stack"), one.tags.get("settle:logical-id"))
        for id, one in readings.live(trial.cloud).items()
    }
    expect(f"{stack} holds the same ids", found, {id: (MARKERS, stack_id, logical_ids.get(id)) for id in astuple(ids)})


def expect_only_tags_written(watch: Watch) -> None:
    expect("Nothing but tags is written", [one for one in watch.written() if one not in TAGGING], [])


def expect_service_on(trial: Trial, cluster: str) -> None:
    arns = readings.every(trial.cloud, "ecs", "list_services", "serviceArns", cluster=CLUSTER_NAME)
    services = trial.cloud.client("ecs").describe_services(cluster=CLUSTER_NAME, services=arns)["services"]
    found = [(one["clusterArn"], one["status"]) for one in services]
    expect("The service is on its cluster", found, [(cluster, "ACTIVE")])


def planned(plan: Answer) -> list[tuple[str, str, list[str]]]:
    """The action, id and paths of each change."""
    return [(one["action"], one["id"], [d["path"] for d in one["differences"]]) for one in plan.result["changes"]]


def expect_empty_plan(trial: Trial, blueprint: Blueprint, stack: str = ESTATE) -> None:
    plan = trial.settle("plan", stack, "--app", trial.assemblies.of(blueprint))
    expect("The next plan is empty", (plan.status, planned(plan)), (0, []))
