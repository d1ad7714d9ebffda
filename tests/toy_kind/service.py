"""The emulated service, after botocore's model of MediaPackage v2."""

from cdk_settle_testing import AwsError, EmulatedService, LiveResource
from cdk_settle_testing.core.account import ApiOperationTable
from cdk_settle_testing.iam.rules import (
    ServiceIamRules,
    require_action_on_all_resources,
    require_action_on_named_resource,
)

TABLE = "channel group"
operation = ApiOperationTable()


def record_of(account, name_or_arn):
    if (record := account.tables[TABLE].get(name_or_arn.rpartition("/")[2])) is None:
        raise AwsError("ResourceNotFoundException", "The channel group does not exist.", 404)
    return record


@operation
def create_channel_group(account, request):
    name = request["ChannelGroupName"]
    if name in account.tables[TABLE]:
        raise AwsError("ConflictException", "The channel group already exists.", 409)
    group = {"Tags": {}, **request, "Arn": account.arn("mediapackagev2", f"channelGroup/{name}")}
    group.pop("ClientToken", None)
    account.set_status(account.add_record(TABLE, name, group, group["Arn"]), "ACTIVE")
    return {"Arn": group["Arn"]}


@operation
def get_channel_group(account, request):
    if (group := account.read_record(record_of(account, request["ChannelGroupName"]))) is None:
        raise AwsError("ResourceNotFoundException", "The channel group does not exist.", 404)
    return {key: value for key, value in group.items() if key != "status"}


@operation
def list_channel_groups(account, request):
    return {
        "Items": [
            {key: group[key] for key in ("ChannelGroupName", "Arn")}
            for group in account.read_eventually_consistent_records(TABLE)
        ]
    }


@operation
def update_channel_group(account, request):
    account.edit_record(record_of(account, request["ChannelGroupName"]))["Description"] = request.get("Description", "")
    return {}


@operation
def delete_channel_group(account, request):
    if record := account.tables[TABLE].get(request["ChannelGroupName"]):
        account.remove_record(record)
    return {}


@operation
def tag_resource(account, request):
    account.edit_record(record_of(account, request["ResourceArn"]))["Tags"].update(request["Tags"])
    return {}


@operation
def untag_resource(account, request):
    group = account.edit_record(record_of(account, request["ResourceArn"]))
    group["Tags"] = {key: value for key, value in group["Tags"].items() if key not in request["TagKeys"]}
    return {}


def list_live_resources(reader):
    for name in (one["ChannelGroupName"] for one in reader.paginate("ListChannelGroups", "Items", "NextToken")):
        group = reader.call_operation("GetChannelGroup", ChannelGroupName=name)
        yield LiveResource("mediapackagev2", name, group["Arn"], name, "ACTIVE", group["Tags"])


def authorize_create(call):
    arn = call.arn("channelGroup", call.params["ChannelGroupName"])
    return [call.required_permission(arn), *call.tag_on_create_permissions("mediapackagev2:TagResource", arn)]


def read_resource_tags(cloud, arn):
    return next((one.tags for one in cloud.live_resources() if one.arn == arn), {})


SERVICE = EmulatedService(
    name="mediapackagev2",
    operations=operation,
    primary_resource_table_name=TABLE,
    list_live_resources=list_live_resources,
    authorization=ServiceIamRules(
        prefix="mediapackagev2",
        rules={
            "CreateChannelGroup": authorize_create,
            "GetChannelGroup UpdateChannelGroup DeleteChannelGroup": require_action_on_named_resource(
                "channelGroup", "ChannelGroupName"
            ),
            "TagResource UntagResource": require_action_on_named_resource("channelGroup", "ResourceArn"),
            "ListChannelGroups": require_action_on_all_resources,
        },
        read_resource_tags=read_resource_tags,
        has_service_specific_resource_tag_condition_key=False,
    ),
)
