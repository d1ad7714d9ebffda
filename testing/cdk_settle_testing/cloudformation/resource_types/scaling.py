"""CloudFormation's resource types for Auto Scaling groups, scalable targets and scaling policies. No scaling occurs."""

from cdk_settle_testing.application_autoscaling import TARGET_KEYS
from cdk_settle_testing.cloudformation.records import Json
from cdk_settle_testing.cloudformation.resource_types.base import NativeResource, ResourceTypes, without
from cdk_settle_testing.core.scheduler import Process


class AutoScalingGroup(NativeResource):
    service, name_property, create_only = "autoscaling", "AutoScalingGroupName", ("AutoScalingGroupName",)

    def create(self) -> None:
        name = self.name("AutoScalingGroupName", 255)
        self._send("create_auto_scaling_group", name)
        # CloudFormation tags the group with its stack id ("Resource tag" in the template reference).
        owner = {"Key": "aws:cloudformation:stack-id", "Value": self.stack.stack_id, "PropagateAtLaunch": False}
        self.api.create_or_update_tags(Tags=[{"ResourceId": name, "ResourceType": "auto-scaling-group", **owner}])
        (group,) = self.api.describe_auto_scaling_groups(AutoScalingGroupNames=[name])["AutoScalingGroups"]
        self.set_id_and_attributes(name, AutoScalingGroupARN=group["AutoScalingGroupARN"])

    def update(self, old: Json) -> None:
        self._send("update_auto_scaling_group", self.id)

    def delete(self) -> Process[None]:
        # CloudFormation waits for the group to scale in, which never ends while an instance is protected
        # (aws-cdk#18179).
        yield from self.poll(lambda: not any(instance["ProtectedFromScaleIn"] for instance in self._instances()))
        instances = self._instances()
        self.api.delete_auto_scaling_group(AutoScalingGroupName=self.id, ForceDelete=True)
        for instance in instances:
            # Delete the tags of the terminated instances, which moto would otherwise keep listing.
            ec2, filters = self.world.cloud.client("ec2"), [{"Name": "resource-id", "Values": [instance["InstanceId"]]}]
            if keys := [{"Key": tag["Key"]} for tag in ec2.describe_tags(Filters=filters)["Tags"]]:
                ec2.delete_tags(Resources=[instance["InstanceId"]], Tags=keys)

    def _instances(self) -> list[Json]:
        groups = self.api.describe_auto_scaling_groups(AutoScalingGroupNames=[self.id])["AutoScalingGroups"]
        return [instance for group in groups for instance in group["Instances"]]

    def _send(self, method: str, name: str) -> None:
        subnets = ",".join(self.properties.get("VPCZoneIdentifier", ()))
        own = {"AutoScalingGroupName": name} | ({"VPCZoneIdentifier": subnets} if subnets else {})
        self.call(method, self.properties | own, partial=True)


class ScalableTarget(NativeResource):
    service, create_only = "application-autoscaling", TARGET_KEYS

    def create(self) -> None:
        self.call("register_scalable_target", without(self.properties, "ScheduledActions"))
        target_id = "|".join(self.properties[name] for name in TARGET_KEYS)
        self.set_id_and_attributes(target_id, Id=target_id)

    def update(self, old: Json) -> None:
        self.create()

    def delete(self) -> None:
        self.call("deregister_scalable_target", self.properties, partial=True)


class ScalingPolicy(NativeResource):
    service, create_only = "application-autoscaling", ("PolicyName", "ScalingTargetId", *TARGET_KEYS)

    def create(self) -> None:
        arn = self.call("put_scaling_policy", self._with_target())["PolicyARN"]
        self.set_id_and_attributes(arn, Arn=arn)

    def update(self, old: Json) -> None:
        self.call("put_scaling_policy", self._with_target())

    def delete(self) -> None:
        self.call("delete_scaling_policy", self._with_target(), partial=True)

    def _with_target(self) -> Json:
        if "ScalingTargetId" not in self.properties:
            return self.properties
        target = dict(zip(TARGET_KEYS, self.properties["ScalingTargetId"].split("|"), strict=True))
        return without(self.properties, "ScalingTargetId") | target


RESOURCE_TYPES = ResourceTypes(
    with_all_native_types={
        "AWS::AutoScaling::AutoScalingGroup": AutoScalingGroup,
        "AWS::ApplicationAutoScaling::ScalableTarget": ScalableTarget,
        "AWS::ApplicationAutoScaling::ScalingPolicy": ScalingPolicy,
    }
)
