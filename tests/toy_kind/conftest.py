import pytest

from cdk_settle_handlers.kinds import KINDS
from cdk_settle_testing import BUILTIN_SERVICES
from tests.support.by_hand import ByHand
from tests.support.kinds import Example
from tests.support.templates import template_builder
from tests.toy_kind.construct import ChannelGroup
from tests.toy_kind.kind import KIND
from tests.toy_kind.service import SERVICE


class GroupByHand(ByHand):
    service = SERVICE.name
    create_call, describe_call = "CreateChannelGroup", "GetChannelGroup"
    update_call, delete_call = "UpdateChannelGroup", "DeleteChannelGroup"

    def create(self, cloud, name, tags, launch):
        return cloud.client(self.service).create_channel_group(ChannelGroupName=name, Tags=tags)["Arn"]

    def tag(self, cloud, arn, tags):
        cloud.client(self.service).tag_resource(ResourceArn=arn, Tags=tags)

    def untag(self, cloud, arn, keys):
        cloud.client(self.service).untag_resource(ResourceArn=arn, TagKeys=keys)

    def delete(self, cloud, arn):
        cloud.client(self.service).delete_channel_group(ChannelGroupName=arn.rpartition("/")[2])


def is_described(cloud, arn):
    group = cloud.client(SERVICE.name).get_channel_group(ChannelGroupName=arn.rpartition("/")[2])
    return group.get("Description") == "News"


EXAMPLE = Example(
    "toy",
    GroupByHand(),
    template_builder(ChannelGroup),
    "group_name",
    {"description": "News"},
    is_described,
    {"group_name": "renamed"},
)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    """A built-in kind needs no such step, because its folder is in `kinds`."""
    monkeypatch.setitem(KINDS, KIND.type_name, KIND)
    monkeypatch.setitem(BUILTIN_SERVICES, SERVICE.name, SERVICE)


@pytest.fixture
def kind():
    return EXAMPLE
