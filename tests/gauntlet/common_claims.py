"""Claims that several stages make."""

from dataclasses import astuple

from live_resources import every, live
from tests.gauntlet import inventory, readings
from tests.gauntlet.account import Account, Answer
from tests.gauntlet.blueprints import CLUSTER_NAME, ESTATE, Blueprint, Trio
from tests.gauntlet.claims import expect
from tests.gauntlet.inventory import Item
from tests.gauntlet.readings import MARKERS
from tests.gauntlet.watch import TAGGING, Watch


def trio(account: Account) -> Trio:
    """The ids of an account that has one of each kind."""
    found = list(live(account.cloud).values())
    expect("There is one of each kind", sorted(one.service for one in found), ["batch", "ecs", "emr"])
    ids = {one.service: one.id for one in found}
    return Trio(ids["ecs"], ids["batch"], ids["emr"])


def estate_items(account: Account, *stacks: str) -> frozenset[Item]:
    """What the account has gained, apart from the stacks themselves and their providers."""
    gained = inventory.take(account.cloud) - account.pristine
    for stack in stacks or (ESTATE,):
        gained -= {
            Item("stack", stack),
            *inventory.of_the_provider(gained, readings.physical_ids(account.cloud, stack)),
        }
    return gained


def expect_held(account: Account, ids: Trio, stack: str = ESTATE) -> None:
    """These alone are alive, the stack lists each, and all four markers are there and point back to it."""
    stack_id = readings.describe_stack(account.cloud, stack)["StackId"]
    logical_ids = {id: logical_id for logical_id, id in readings.physical_ids(account.cloud, stack).items()}
    found = {
        id: (one.tags.keys() & MARKERS, one.tags.get("settle:stack"), one.tags.get("settle:logical-id"))
        for id, one in live(account.cloud).items()
    }
    expect(f"{stack} holds the same ids", found, {id: (MARKERS, stack_id, logical_ids.get(id)) for id in astuple(ids)})


def expect_only_tags_written(watch: Watch) -> None:
    expect("Nothing but tags is written", [one for one in watch.written() if one not in TAGGING], [])


def expect_service_on(account: Account, cluster: str) -> None:
    arns = every(account.cloud, "ecs", "list_services", "serviceArns", cluster=CLUSTER_NAME)
    services = account.cloud.client("ecs").describe_services(cluster=CLUSTER_NAME, services=arns)["services"]
    found = [(one["clusterArn"], one["status"]) for one in services]
    expect("The service is on its cluster", found, [(cluster, "ACTIVE")])


def planned(plan: Answer) -> list[tuple[str, str, list[str]]]:
    """The action, id and paths of each change."""
    return [(one["action"], one["id"], [d["path"] for d in one["differences"]]) for one in plan.result["changes"]]


def expect_empty_plan(account: Account, blueprint: Blueprint, stack: str = ESTATE) -> None:
    plan = account.settle("plan", stack, "--app", account.assembly(blueprint))
    expect("The next plan is empty", (plan.status, planned(plan)), (0, []))
