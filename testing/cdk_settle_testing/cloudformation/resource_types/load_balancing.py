"""CloudFormation's AWS::ElasticLoadBalancingV2 resource types."""

from cdk_settle_testing.cloudformation.records import Json
from cdk_settle_testing.cloudformation.resource_types.base import (
    NativeResource,
    ServiceResourceTypes,
    TaggableResource,
    changed_properties,
    tags_as_list,
    without_properties,
)


class LoadBalancingResource(TaggableResource):
    service, max_name_length = "elbv2", 32

    def untag(self, arn: str, keys: list[str]) -> None:
        self.service_client.remove_tags(ResourceArns=[arn], TagKeys=keys)

    def tag(self, arn: str, tags: dict[str, str]) -> None:
        self.service_client.add_tags(ResourceArns=[arn], Tags=tags_as_list(tags))


class LoadBalancer(LoadBalancingResource):
    name_property, create_only_properties = "Name", ("Name", "Scheme", "Type")

    def create(self) -> None:
        (made,) = self.call_service("create_load_balancer", self.properties_with_default_name(), partial=True)[
            "LoadBalancers"
        ]
        self.set_id_and_attributes(
            made["LoadBalancerArn"],
            **{key: made[key] for key in ("LoadBalancerArn", "LoadBalancerName", "DNSName")},
            CanonicalHostedZoneID=made["CanonicalHostedZoneId"],
            LoadBalancerFullName=made["LoadBalancerArn"].partition("/")[2],
            SecurityGroups=made.get("SecurityGroups", []),
        )
        self.update(without_properties(self.properties, "LoadBalancerAttributes"))

    def update(self, old: Json) -> None:
        for key, method, parameter in (
            ("LoadBalancerAttributes", "modify_load_balancer_attributes", "Attributes"),
            ("SecurityGroups", "set_security_groups", "SecurityGroups"),
            ("Subnets", "set_subnets", "Subnets"),
        ):
            if key in changed_properties(old, self.properties):
                self.call_service(method, {"LoadBalancerArn": self.id, parameter: self.properties[key]})
        self.update_tags(self.id, old)

    def delete(self) -> None:
        self.service_client.delete_load_balancer(LoadBalancerArn=self.id)


class TargetGroup(LoadBalancingResource):
    name_property = "Name"
    create_only_properties = ("Name", "Port", "Protocol", "ProtocolVersion", "TargetType", "VpcId", "IpAddressType")

    def create(self) -> None:
        (made,) = self.call_service("create_target_group", self.properties_with_default_name(), partial=True)[
            "TargetGroups"
        ]
        arn, name = made["TargetGroupArn"], made["TargetGroupName"]
        self.set_id_and_attributes(
            arn, TargetGroupArn=arn, TargetGroupName=name, TargetGroupFullName=arn.rpartition(":")[2]
        )
        self.update(without_properties(self.properties, "TargetGroupAttributes"))

    def update(self, old: Json) -> None:
        difference = without_properties(changed_properties(old, self.properties), "Tags")
        if attributes := difference.pop("TargetGroupAttributes", None):
            self.call_service("modify_target_group_attributes", {"TargetGroupArn": self.id, "Attributes": attributes})
        if difference:
            self.call_service("modify_target_group", difference | {"TargetGroupArn": self.id}, partial=True)
        self.update_tags(self.id, old)

    def delete(self) -> None:
        self.service_client.delete_target_group(TargetGroupArn=self.id)


class LoadBalancerListener(NativeResource):
    service, create_only_properties = "elbv2", ("LoadBalancerArn",)

    def create(self) -> None:
        arn = self.call_service("create_listener", self.properties, partial=True)["Listeners"][0]["ListenerArn"]
        self.set_id_and_attributes(arn, ListenerArn=arn)

    def update(self, old: Json) -> None:
        self.call_service("modify_listener", self.properties | {"ListenerArn": self.id}, partial=True)

    def delete(self) -> None:
        self.service_client.delete_listener(ListenerArn=self.id)


class ListenerRule(NativeResource):
    service, create_only_properties = "elbv2", ("ListenerArn",)

    def create(self) -> None:
        arn = self.call_service("create_rule", self.properties)["Rules"][0]["RuleArn"]
        self.set_id_and_attributes(arn, RuleArn=arn, IsDefault=False)

    def update(self, old: Json) -> None:
        rule = self.properties | {"RuleArn": self.id}
        self.call_service("modify_rule", rule, partial=True)
        if old["Priority"] != rule["Priority"]:
            self.call_service(
                "set_rule_priorities", {"RulePriorities": [{"RuleArn": self.id, "Priority": rule["Priority"]}]}
            )

    def delete(self) -> None:
        self.service_client.delete_rule(RuleArn=self.id)


RESOURCE_TYPES = ServiceResourceTypes(
    emulated_only_if_all_types_enabled={
        "AWS::ElasticLoadBalancingV2::LoadBalancer": LoadBalancer,
        "AWS::ElasticLoadBalancingV2::TargetGroup": TargetGroup,
        "AWS::ElasticLoadBalancingV2::Listener": LoadBalancerListener,
        "AWS::ElasticLoadBalancingV2::ListenerRule": ListenerRule,
    }
)
