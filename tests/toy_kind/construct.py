from cdk_settle.resource.base import SettledResource

from .model import ChannelGroupModel


class ChannelGroup(SettledResource):
    _model = ChannelGroupModel
    _arn_attribute = "GroupArn"

    def __init__(self, scope, id, *, group_name=None, description=None, **common_props):
        super().__init__(scope, id, **common_props)
        self._create_custom_resource(group_name=group_name, description=description)
