"""New addresses for the same resources."""

from dataclasses import astuple

import pytest

from live_resources import live
from tests.gauntlet import by_hand
from tests.gauntlet.account import Account
from tests.gauntlet.blueprints import ANNEX, ESTATE, Adoption, Loose
from tests.gauntlet.claims import expect
from tests.gauntlet.common_claims import estate_items, expect_held, expect_only_tags_written, expect_service_on, trio
from tests.gauntlet.readings import MARKERS
from tests.gauntlet.watch import Watch


@pytest.mark.stage(
    "rename",
    control="Leave out moved_from",
    symptom=r"moved_from keeps the ids: missing \S+:compute-environment/\S+; unexpected \S+:compute-environment/\S+",
)
def test_a_renamed_or_moved_construct_keeps_its_resource(account: Account, planted: bool) -> None:
    cloud, estate = account.cloud, account.estate()
    ids, before, watch = trio(account), estate_items(account), Watch(cloud)

    account.deploy(estate.but(renamed=True, without_moved_from="Jobs" if planted else None))

    expect("moved_from keeps the ids", set(live(cloud)), set(astuple(ids)))
    template = cloud.client("cloudformation").get_template(StackName=ESTATE)["TemplateBody"]
    tops = {one["Metadata"]["aws:cdk:path"].split("/")[1] for one in template["Resources"].values()}
    new_ids = {"NewCluster", "NewWeb", "NewJobs", "NewSpark"}
    expect("The stack has the new paths", tops & new_ids, new_ids)
    expect_held(account, ids)
    expect("moved_from creates and deletes nothing", estate_items(account), before)
    expect("moved_from writes nothing", watch.written(), [])

    for id in astuple(ids):
        expect("Release exits 0", account.settle("release", id, "--yes").status, 0)
    left = {key for one in live(cloud).values() for key in one.tags} & MARKERS
    expect("Release removes the markers", left, set())
    account.deploy(Adoption(ids, by_hand.read_wiring(cloud)))
    # The old stack sends its Deletes only now, for resources that another stack holds.
    account.deploy(Loose(ids.environment))

    expect_held(account, ids, ANNEX)
    expect("The move creates and deletes nothing", estate_items(account, ESTATE, ANNEX), before)
    expect_only_tags_written(watch)
    expect_service_on(account, ids.cluster)
    print(
        f"moved_from on {len(new_ids)} constructs: 0 writes. Then all 3 kinds went to another stack by release and "
        f"adopt, and the old stack dropped them: {len(watch.writes())} writes, all tags. All {len(before)} ids stayed."
    )
