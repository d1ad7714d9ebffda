from cdk_settle_handlers.model.iam import IamAllowStatement

WRITES = [f"mediapackagev2:{name}" for name in ("UpdateChannelGroup", "TagResource", "UntagResource")]


def groups(scope):
    return [scope.arn("mediapackagev2", "channelGroup/*")]


def base(scope):
    return [
        *check_drift(scope),
        IamAllowStatement(["mediapackagev2:ListChannelGroups"]),
        IamAllowStatement(
            ["mediapackagev2:CreateChannelGroup", "mediapackagev2:TagResource"],
            groups(scope),
            scope.if_request_has_stack_tag,
        ),
        IamAllowStatement([*WRITES, "mediapackagev2:DeleteChannelGroup"], groups(scope), scope.if_owned_by_stack),
    ]


def check_drift(scope):
    return [IamAllowStatement(["mediapackagev2:GetChannelGroup"], groups(scope))]


check_removal = check_drift


def repair_drift(scope, if_owned_by_stack):
    return [IamAllowStatement(WRITES, groups(scope), if_owned_by_stack)]
