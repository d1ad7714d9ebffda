"""The nine methods of the lifecycle, and no optional interface."""

from cdk_settle_handlers.aws.client import paginate
from cdk_settle_handlers.aws.errors import ignoring_aws_error
from cdk_settle_handlers.model import api
from cdk_settle_handlers.model.changes import diff_updatable_fields
from cdk_settle_handlers.runtime.errors import RetryableErrorRule
from cdk_settle_handlers.runtime.live import LifecyclePhase, LiveResource
from cdk_settle_handlers.runtime.manager import Manager
from cdk_settle_handlers.runtime.outcomes import PollAgain

from .model import UPDATE, ChannelGroupModel

MISSING = "^ResourceNotFoundException"


class ChannelGroupManager(Manager[ChannelGroupModel]):
    model = ChannelGroupModel
    poll_seconds = 1
    read_lag_seconds = 10
    delete_operation_name = "DeleteChannelGroup"
    # The next step sees who has taken the name.
    retryable_errors = (RetryableErrorRule("^ConflictException", 60),)

    @property
    def client(self):
        return self.run.aws.client("mediapackagev2")

    def describe(self, physical_ids):
        for physical_id in physical_ids:
            with ignoring_aws_error(MISSING):
                group = self.client.get_channel_group(ChannelGroupName=physical_id.rpartition("/")[2])
                arn = group["Arn"]
                yield LiveResource(
                    arn, arn, group["ChannelGroupName"], "ACTIVE", LifecyclePhase.STEADY, group.get("Tags", {}), group
                )

    def search(self):
        return self.describe([group["Arn"] for group in paginate(self.client, "list_channel_groups")])

    def attributes(self, live):
        return {"GroupName": live.name, "GroupArn": live.arn}

    def diff(self, live):
        return diff_updatable_fields(api.parse_api_response(self.model, live.described), self.desired)

    def create(self, name, tags, predecessor):
        new = self.desired.replace(group_name=name, tags=tags)
        return self.client.create_channel_group(**api.with_extra_create_parameters(api.build_create_request(new), new))[
            "Arn"
        ]

    def sync(self, live, changes):
        current = api.parse_api_response(self.model, live.described)
        request = api.build_update_request(UPDATE, self.desired, current, [change.field for change in changes])
        self.client.update_channel_group(ChannelGroupName=live.name, **request)
        yield changes

    def tag(self, live, tags):
        self.client.tag_resource(ResourceArn=live.arn, Tags=dict(tags))

    def untag(self, live, keys):
        self.client.untag_resource(ResourceArn=live.arn, TagKeys=list(keys))

    def delete(self, live):
        self.client.delete_channel_group(ChannelGroupName=live.name)
        return PollAgain(f"deleting {live.name}")
