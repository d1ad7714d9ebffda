from cdk_settle.resource.base import CustomResourceConstruct

from .model import ChannelGroupModel


class ChannelGroup(CustomResourceConstruct):
    _properties_model = ChannelGroupModel
    _arn_attribute_name = "GroupArn"

    def __init__(self, scope, id, *, group_name=None, description=None, **common_props):
        super().__init__(scope, id, **common_props)
        self._create_custom_resource(group_name=group_name, description=description)
