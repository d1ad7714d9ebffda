"""`drift` finds a second resource with the same marker tags, without describing every resource in the Region."""

import pytest
from botocore.exceptions import EndpointConnectionError

from bench.other_resources import populate
from cdk_settle_handlers.deployed import drift
from cdk_settle_testing import AwsError
from tests.support.kinds import ECS, EMR, ONE_OF_EACH
from tests.support.outsiders import delete_by_hand, make_foreign
from tests.support.stacks import tags_of

OTHERS = {"EMR": 30, "ECS": 120, "Batch": 10}


def duplicates(account):
    return [one.ids_with_same_marker_tags for one in drift.detect_drift(account, "App").findings]


def described(cloud):
    return [call for call in cloud.calls if call.principal == "operator" and call.operation.startswith("DescribeClu")]


@pytest.mark.parametrize("kind", ONE_OF_EACH, ids=str)
def test_a_duplicate_of_any_name_is_found_among_many_until_it_is_deleted(cloud, account, stack, kind):
    populate(cloud, OTHERS)
    held = stack.create(kind.template()).physical_id
    twin = make_foreign(cloud, kind, "twin", **tags_of(cloud, held))

    assert duplicates(account) == [[held, twin]]
    assert "theirs-" not in repr([call.response for call in described(cloud)])

    delete_by_hand(cloud, kind, twin)
    assert duplicates(account) == []


def test_a_clone_of_an_emr_cluster_is_found_before_the_tag_index_has_it(cloud, account, stack):
    populate(cloud, OTHERS)
    held = stack.create(EMR.template()).physical_id
    launch = [call.params for call in cloud.calls if call.operation == "RunJobFlow"][-1]
    clone = cloud.emr.run_job_flow(**launch)["JobFlowId"]

    assert duplicates(account) == [[held, clone]]


def test_a_resource_that_the_tag_index_lacks_is_not_missing(cloud, account, stack):
    populate(cloud, OTHERS)
    stack.create(ECS.template())

    assert drift.detect_drift(account, "App").findings == []
    assert [call.response["ResourceTagMappingList"] for call in cloud.calls if call.operation == "GetResources"] == [[]]


@pytest.mark.parametrize("kind", [ECS, EMR], ids=str)
@pytest.mark.parametrize(
    "error",
    [AwsError("AccessDeniedException", "no tag:GetResources", 400), EndpointConnectionError(endpoint_url="tagging")],
    ids=["denied", "no route"],
)
def test_without_the_tag_index_the_whole_region_is_read(cloud, account, stack, kind, error):
    def refuse(call):
        if call.operation == "GetResources":
            raise error

    populate(cloud, OTHERS)
    held = stack.create(kind.template()).physical_id
    twin = make_foreign(cloud, kind, "twin", **tags_of(cloud, held))
    cloud.before_call.append(refuse)

    assert duplicates(account) == [[held, twin]]
