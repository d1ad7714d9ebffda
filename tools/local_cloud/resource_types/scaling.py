"""AWS::ApplicationAutoScaling types."""

from local_cloud.resource_types.base import Provisioned, ResourceType, unless_gone, without
from local_cloud.server.patching import Json
from local_cloud.server.scaling import TARGET_KEYS


class ScalableTarget(ResourceType):
    name = "AWS::ApplicationAutoScaling::ScalableTarget"
    service = "application-autoscaling"
    create_only = TARGET_KEYS

    def create(self, properties: Json) -> Provisioned:
        self.call("register_scalable_target", without(properties, "ScheduledActions"))
        target_id = "|".join(properties[name] for name in TARGET_KEYS)
        return target_id, {"Id": target_id}

    def delete(self, physical_id: str, properties: Json) -> None:
        with unless_gone():
            self.call("deregister_scalable_target", properties, partial=True)


class ScalingPolicy(ResourceType):
    name = "AWS::ApplicationAutoScaling::ScalingPolicy"
    service = "application-autoscaling"
    create_only = ("PolicyName", "ScalingTargetId", *TARGET_KEYS)

    def create(self, properties: Json) -> Provisioned:
        arn = self.call("put_scaling_policy", _with_target(properties))["PolicyARN"]
        return arn, {"Arn": arn}

    def delete(self, physical_id: str, properties: Json) -> None:
        with unless_gone():
            self.call("delete_scaling_policy", _with_target(properties), partial=True)


def _with_target(properties: Json) -> Json:
    if "ScalingTargetId" not in properties:
        return properties
    target = dict(zip(TARGET_KEYS, properties["ScalingTargetId"].split("|"), strict=True))
    return without(properties, "ScalingTargetId") | target


TYPES = (ScalableTarget, ScalingPolicy)
