from cdk_settle_handlers.aws.rates import ServiceRateLimits, TokenBucketRate
from cdk_settle_handlers.runtime.kind import Kind

KIND = Kind(
    type_name="Custom::SettleChannelGroup",
    package=__package__,
    model_path="model:ChannelGroupModel",
    manager_path="manager:ChannelGroupManager",
    vpc_endpoints={"mediapackagev2": "mediapackagev2"},
    rate_limits=ServiceRateLimits(
        "mediapackagev2", TokenBucketRate(50, 5), TokenBucketRate(50, 5), slow_operations="Create|Delete"
    ),
)
