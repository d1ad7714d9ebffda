from collections import Counter

from cdk_settle_cli import inventory
from cdk_settle_handlers.deployed import drift
from cdk_settle_testing import StackResource
from tests.support.templates import LOGICAL_ID, ecs_cluster, emr_cluster


def calls_of(cloud, command):
    start = len(cloud.calls)
    result = command()
    return result, cloud.calls[start:]


def test_clusters_are_described_in_batches_and_their_stack_is_listed_once(cloud, account, stack):
    made = stack.create(ecs_cluster())
    original = stack.resources[LOGICAL_ID]
    (tags,) = (one.tags for one in cloud.live_resources())
    for name in (f"Copy{number}" for number in range(149)):
        copied = [{"key": key, "value": value} for key, value in {**tags, "settle:logical-id": name}.items()]
        arn = cloud.ecs.create_cluster(clusterName=name, tags=copied)["cluster"]["clusterArn"]
        stack.resources[name] = StackResource(**{**vars(original), "logical_id": name, "physical_id": arn})

    items, listing = calls_of(cloud, lambda: inventory.list_resources(account))
    report, drifting = calls_of(cloud, lambda: drift.detect_drift(account, "App"))

    assert (len(items), {item.ownership for item in items}) == (150, {"held"})
    assert made.arn in [item.arn for item in items]
    assert (len(report.resources), report.findings) == (150, [])
    for calls in (listing, drifting):
        counts = Counter(call.operation for call in calls)
        assert (counts["DescribeClusters"], counts["ListStackResources"], counts["DescribeStacks"]) == (2, 2, 1)


def test_emrs_rate_limit_slows_a_listing_with_few_refused_calls(cloud, account, stack):
    stack.create(emr_cluster())
    (launch,) = (call.params for call in cloud.calls if call.operation == "RunJobFlow" and not call.error)
    for _ in range(59):
        cloud.emr.run_job_flow(**launch)
    cloud.clock.advance(60)

    items, calls = calls_of(cloud, lambda: inventory.list_resources(account))

    assert len(items) == 60
    assert 0 < sum(bool(call.error) for call in calls) <= 6
