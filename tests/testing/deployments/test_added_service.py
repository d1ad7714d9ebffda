"""A test can add an emulated service of its own, without a change to the test cloud."""

import contextlib
from dataclasses import dataclass

import pytest
from botocore.config import Config
from botocore.exceptions import ClientError, ReadTimeoutError

from cdk_settle_testing import (
    BUILTIN_SERVICES,
    AwsError,
    Cloud,
    EmulatedService,
    InvocationKilled,
    LiveResource,
    Timings,
)
from cdk_settle_testing.api.throttle import RateLimits, TokenBucketRate
from cdk_settle_testing.core.account import ApiOperationTable
from cdk_settle_testing.core.tags import tags_as_dict
from cdk_settle_testing.core.timings import DurationRange
from cdk_settle_testing.iam.rules import (
    ServiceIamRules,
    require_action_on_all_resources,
    require_action_on_named_resource,
)
from cdk_settle_testing.service import TaggableResourceType
from tests.testing.deployments.toy import allow, template, thing

WORK_GROUP = "athena work group"
ARN = "arn:aws:athena:us-east-1:000000000000:workgroup/reports"
operation = ApiOperationTable()


@dataclass(frozen=True, kw_only=True)
class AthenaTimings(Timings):
    athena_enabling: DurationRange = 30


@operation
def create_work_group(account, request):
    name = request["Name"]
    doc = {"Name": name, "Arn": account.arn("athena", f"workgroup/{name}"), "Tags": tags_as_dict(request.get("Tags"))}
    group = account.add_record(WORK_GROUP, name, doc, doc["Arn"])
    account.set_status(group, "DISABLED")
    account.schedule_state_transition(
        group, account.timings_for_service(AthenaTimings).athena_enabling, lambda: account.set_status(group, "ENABLED")
    )
    return {}


@operation
def delete_work_group(account, request):
    if request["WorkGroup"] not in account.tables[WORK_GROUP]:
        raise AwsError("InvalidRequestException", "WorkGroup is not found.")
    account.remove_record(account.tables[WORK_GROUP][request["WorkGroup"]])
    return {}


@operation
def list_work_groups(account, request):
    return {
        "WorkGroups": [
            {"Name": doc["Name"], "State": doc["status"]}
            for doc in account.read_eventually_consistent_records(WORK_GROUP)
        ]
    }


@operation
def list_tags_for_resource(account, request):
    tags = account.find_record(request["ResourceARN"], WORK_GROUP)["Tags"]
    return {"Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}


def list_live_resources(athena):
    for group in athena.paginate("ListWorkGroups", "WorkGroups", "NextToken"):
        arn = ARN.replace("reports", group["Name"])
        tags = tags_as_dict(athena.call_operation("ListTagsForResource", ResourceARN=arn)["Tags"])
        yield LiveResource("athena", group["Name"], arn, group["Name"], group["State"], tags)


ATHENA = EmulatedService(
    name="athena",
    operations=operation,
    primary_resource_table_name=WORK_GROUP,
    list_live_resources=list_live_resources,
    authorization=ServiceIamRules(
        prefix="athena",
        rules={
            "CreateWorkGroup": require_action_on_named_resource("workgroup", "Name"),
            "DeleteWorkGroup": require_action_on_named_resource("workgroup", "WorkGroup"),
            "ListWorkGroups": require_action_on_all_resources,
        },
        read_resource_tags=lambda cloud, arn: cloud.client("athena").list_tags_for_resource(ResourceARN=arn)["Tags"],
    ),
    rate_limits=RateLimits(by_operation={"ListWorkGroups": TokenBucketRate(burst=2, per_second=1)}),
    taggable_resource_types=[
        TaggableResourceType(name="athena:workgroup", record_table_name=WORK_GROUP, arn_key="Arn", tags_key="Tags")
    ],
)


@pytest.fixture
def cloud(cloud):
    cloud.add_service(ATHENA)
    return cloud


@pytest.fixture
def athena(cloud):
    return cloud.session("handler").client("athena", config=Config(retries={"total_max_attempts": 1}))


def test_its_resources_are_in_the_inventory_and_the_tagging_index(cloud, athena):
    athena.create_work_group(Name="reports", Tags=[{"Key": "owner", "Value": "me"}])

    assert cloud.live_resources() == [LiveResource("athena", "reports", ARN, "reports", "DISABLED", {"owner": "me"})]
    indexed = cloud.client("resourcegroupstaggingapi").get_resources(ResourceTypeFilters=["athena:workgroup"])
    assert [one["ResourceARN"] for one in indexed["ResourceTagMappingList"]] == [ARN]
    athena.delete_work_group(WorkGroup="reports")
    assert cloud.live_resources() == []


@pytest.mark.parametrize(("owner", "left"), [("me", 0), ("other", 1)])
def test_iam_checks_its_calls_against_the_tags_of_its_resources(cloud, world, stack, toy, owner, left):
    def delete(event, context):
        with contextlib.suppress(ClientError):
            toy.client("athena").delete_work_group(WorkGroup="reports")

    cloud.client("athena").create_work_group(Name="reports", Tags=[{"Key": "owner", "Value": owner}])
    toy.on_event, world.tolerates_access_denied = delete, True
    grant = allow("athena:DeleteWorkGroup", ARN, StringEquals={"aws:ResourceTag/owner": "me"})

    stack.deploy(template(grant, A=thing()))

    assert len(cloud.live_resources()) == left
    assert [(one.action, one.resource) for one in world.denials] == [("athena:DeleteWorkGroup", ARN)] * left


def test_its_rate_limits_throttle(cloud, athena):
    cloud.timings = Timings.instant(throttling=True)
    athena.list_work_groups()
    athena.list_work_groups()

    with pytest.raises(ClientError, match="ThrottlingException"):
        athena.list_work_groups()
    cloud.clock.advance(1)
    assert athena.list_work_groups()["WorkGroups"] == []


@pytest.mark.parametrize(("fault", "error"), [("crash_after", InvocationKilled), ("lose_reply", ReadTimeoutError)])
def test_a_call_takes_effect_before_a_crash_or_a_lost_reply(cloud, athena, fault, error):
    getattr(cloud.faults, fault)("athena", "CreateWorkGroup")

    with pytest.raises(error):
        athena.create_work_group(Name="reports")
    assert [one.name for one in cloud.live_resources()] == ["reports"]


def test_a_write_can_be_ignored_and_a_resource_held(cloud, athena):
    cloud.timings = AthenaTimings.instant()
    cloud.faults.ignore_next("athena", "CreateWorkGroup")
    athena.create_work_group(Name="ignored")
    cloud.faults.next_never_settles("athena")
    athena.create_work_group(Name="held")
    athena.create_work_group(Name="usual")

    assert [(one.name, one.status) for one in cloud.live_resources()] == [("held", "DISABLED"), ("usual", "ENABLED")]


def test_every_new_cloud_has_a_service_that_is_in_the_registry(monkeypatch):
    monkeypatch.setitem(BUILTIN_SERVICES, "athena", ATHENA)

    with Cloud() as cloud:
        cloud.client("athena").create_work_group(Name="reports")

        assert [one.arn for one in cloud.live_resources()] == [ARN]
