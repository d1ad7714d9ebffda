"""Five risky moves: refused under a StrictProfile, and each let through by its own switch."""

import re
from collections.abc import Iterator

import pytest

from live_resources import live
from tests.gauntlet import by_hand, inventory, readings
from tests.gauntlet.account import Account
from tests.gauntlet.blueprints import LENIENT, Estate, Lenient, Trio
from tests.gauntlet.claims import expect, require
from tests.gauntlet.watch import Watch

_FORBIDS = "StrictProfile forbids"
_PROPS = {"adopt", "restore_service_role", "delete_job_queues"}
_MOVES = {"replacement", "draining", "lifting_protection"}


@pytest.mark.stage(
    "strict-profile",
    control="Turn one off: only its refusal goes",
    symptom="It refuses what its switches name: missing replacement",
)
def test_a_strict_profile_refuses_what_its_switches_name(account: Account, planted: bool) -> None:
    cloud = account.cloud
    estate = account.estate(workers=1, strict_but_for=("replacement",) if planted else ())
    refused = {*_at_synth(account, estate), *_on_update(account, estate)}

    # Only now, since protection is a reason of its own to refuse a replacement.
    estate = account.estate(protected=True)
    expect("An update in place goes through", readings.at(cloud, "Spark").settings["TerminationProtected"], True)

    refused.update(_on_destroy(account, estate))
    expect("It refuses what its switches name", refused, _PROPS | _MOVES)

    _make_each_move_with_only_its_switch_off(account)
    print(
        "Create and update went through. adopt, restore_service_role and delete_job_queues were refused at synth; "
        "replacement, draining and lifting protection by the handler, with 0 writes to the resource. With only its "
        "own switch off, each of the 5 moves was carried out."
    )


def _at_synth(account: Account, estate: Estate) -> list[str]:
    ids = {address: readings.at(account.cloud, address).id for address in ("Cluster", "Jobs", "Spark")}
    watch = Watch(account.cloud)
    status, output = account.try_deploy_from_source(estate.but(adopt=Trio(*ids.values()), forceful_environment=True))
    expect("Nothing is deployed", (status, watch.written(), watch.events()), (1, [], []))
    return re.findall(rf"(\w+) is \S+, but the {_FORBIDS}", output)


def _on_update(account: Account, estate: Estate) -> Iterator[str]:
    before, watch = readings.snapshot(account.cloud), Watch(account.cloud)
    if account.try_deploy(estate.replaced()) == 0:
        expect("Unrefused, each kind is replaced", len(before.keys() - live(account.cloud).keys()), 3)
        return
    reasons = list(watch.failures().values())
    require("Only the profile fails it", reasons and all(f"{_FORBIDS} replacement" in one for one in reasons), reasons)
    expect("A refused replacement writes nothing", watch.written(), [])
    expect("It changes nothing", readings.snapshot(account.cloud), before)
    yield "replacement"


def _on_destroy(account: Account, estate: Estate) -> Iterator[str]:
    cloud = account.cloud
    guarded = {
        "draining": (readings.at(cloud, "Worker0"), "forced draining"),
        "lifting_protection": (readings.at(cloud, "Spark"), "lifting"),
    }
    by_hand.register_instance(cloud, guarded["draining"][0].id)
    watch = Watch(cloud)
    account.destroy(estate)
    failures, alive = watch.failures(), live(cloud)
    for switch, (resource, words) in guarded.items():
        if f"{_FORBIDS} {words}" in failures.get(resource.tags["settle:logical-id"], ""):
            del failures[resource.tags["settle:logical-id"]]
            expect("A refused delete writes nothing", watch.written(to=resource.id), [])
            expect("It keeps running", alive.pop(resource.id).state, resource.state)
            yield switch
    expect("No other delete is refused", failures, {})
    expect("The other clusters and the environment are gone", set(alive), set())


def _make_each_move_with_only_its_switch_off(account: Account) -> None:
    cloud = account.cloud
    adoptee = by_hand.make_cluster(cloud, "adoptee")
    before = inventory.take(cloud)
    role = by_hand.make_batch_role(cloud, "batch")

    account.deploy(Lenient(adoptee, role))
    expect("Allowed, adoption happens", readings.at(cloud, "Adopted").id, adoptee)

    replaced = Lenient(adoptee, role, replaced=True)
    account.deploy(replaced)
    expect("Allowed, replacement happens", readings.at(cloud, "Replaced").settings["clusterName"], "second")

    by_hand.register_instance(cloud, readings.at(cloud, "Drained").id)
    by_hand.delete_batch_role(cloud, "batch")
    watch = Watch(cloud, LENIENT)
    expect("Allowed, the destroy finishes", (account.destroy(replaced), watch.failures()), (0, {}))
    forced = {"DeregisterContainerInstance", "SetTerminationProtection"}
    expect("It drains, and lifts protection", set(watch.written()) & forced, forced)
    # Batch cannot delete an environment without its role.
    expect("The environment is gone, and so is the restored role", inventory.take(cloud), before)
