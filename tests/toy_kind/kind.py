from cdk_settle_handlers.aws.rates import Rate, RateLimits
from cdk_settle_handlers.runtime.kind import Kind

KIND = Kind(
    type_name="Custom::SettleChannelGroup",
    package=__package__,
    model_path="model:ChannelGroupModel",
    manager_path="manager:ChannelGroupManager",
    endpoints={"mediapackagev2": "mediapackagev2"},
    rate_limits=RateLimits("mediapackagev2", Rate(50, 5), Rate(50, 5), slow_operations="Create|Delete"),
)
