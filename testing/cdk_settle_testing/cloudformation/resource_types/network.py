"""VPCs, subnets, the routes that make a subnet public, and security groups."""

from typing import Any

from cdk_settle_testing.cloudformation.records import Json
from cdk_settle_testing.cloudformation.resource_types.base import Native

ALLOW_ALL = {"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}


class Ec2(Native):
    @property
    def ec2(self) -> Any:
        return self.client("ec2")

    def tagged(self, kind: str) -> Json:
        tags = self.properties.get("Tags")
        return {"TagSpecifications": [{"ResourceType": kind, "Tags": tags}]} if tags else {}

    def update(self, old: Json) -> None:
        before, after = old.get("Tags", []), self.properties.get("Tags", [])
        if removed := [tag for tag in before if tag not in after]:
            self.ec2.delete_tags(Resources=[self.id], Tags=removed)
        if added := [tag for tag in after if tag not in before]:
            self.ec2.create_tags(Resources=[self.id], Tags=added)


class Vpc(Ec2):
    create_only = ("CidrBlock",)

    def create(self) -> None:
        vpc = self.ec2.create_vpc(**self.pick("CidrBlock"), **self.tagged("vpc"))["Vpc"]
        self.created(vpc["VpcId"], VpcId=vpc["VpcId"], CidrBlock=vpc["CidrBlock"], Ipv6CidrBlocks=[])
        self.resource.attributes["DefaultSecurityGroup"] = self.ec2.describe_security_groups(
            Filters=[{"Name": "vpc-id", "Values": [self.id]}]
        )["SecurityGroups"][0]["GroupId"]

    def delete(self) -> None:
        self.ec2.delete_vpc(VpcId=self.id)


class Subnet(Ec2):
    create_only = ("VpcId", "CidrBlock", "AvailabilityZone")

    def create(self) -> None:
        subnet = self.ec2.create_subnet(**self.pick(*self.create_only), **self.tagged("subnet"))["Subnet"]
        self.created(subnet["SubnetId"], **{key: subnet[key] for key in ("SubnetId", *self.create_only)})

    def delete(self) -> None:
        self.ec2.delete_subnet(SubnetId=self.id)


class RouteTable(Ec2):
    create_only = ("VpcId",)

    def create(self) -> None:
        table = self.ec2.create_route_table(**self.pick("VpcId"), **self.tagged("route-table"))["RouteTable"]
        self.created(table["RouteTableId"], RouteTableId=table["RouteTableId"])

    def delete(self) -> None:
        self.ec2.delete_route_table(RouteTableId=self.id)


class RouteTableAssociation(Ec2):
    create_only = None

    def create(self) -> None:
        self.created(self.ec2.associate_route_table(**self.pick("RouteTableId", "SubnetId"))["AssociationId"])

    def delete(self) -> None:
        self.ec2.disassociate_route_table(AssociationId=self.id)


class InternetGateway(Ec2):
    def create(self) -> None:
        gateway = self.ec2.create_internet_gateway(**self.tagged("internet-gateway"))["InternetGateway"]
        self.created(gateway["InternetGatewayId"], InternetGatewayId=gateway["InternetGatewayId"])

    def delete(self) -> None:
        self.ec2.delete_internet_gateway(InternetGatewayId=self.id)


class Route(Ec2):
    """Only a route to an internet gateway is made. It goes with its table."""

    def create(self) -> None:
        if self.properties.get("GatewayId", "").startswith("igw-"):
            self.ec2.create_route(**self.pick("RouteTableId", "GatewayId", "DestinationCidrBlock"))
        super().create()


def permission(rule: Json) -> Json:
    """A template's security group rule, as the API takes it."""
    result: Json = {"IpProtocol": str(rule["IpProtocol"])}
    result |= {key: int(rule[key]) for key in ("FromPort", "ToPort") if key in rule}
    for source, section, key in (
        ("CidrIp", "IpRanges", "CidrIp"),
        ("CidrIpv6", "Ipv6Ranges", "CidrIpv6"),
        ("SourceSecurityGroupId", "UserIdGroupPairs", "GroupId"),
        ("DestinationSecurityGroupId", "UserIdGroupPairs", "GroupId"),
        ("SourcePrefixListId", "PrefixListIds", "PrefixListId"),
        ("DestinationPrefixListId", "PrefixListIds", "PrefixListId"),
    ):
        if source in rule:
            result[section] = [{key: rule[source]}]
    return result


class SecurityGroup(Ec2):
    create_only = ("GroupDescription", "GroupName", "VpcId")

    def create(self) -> None:
        group_id = self.ec2.create_security_group(
            GroupName=self.name("GroupName", 255),
            Description=self.properties["GroupDescription"],
            **self.pick("VpcId"),
            **self.tagged("security-group"),
        )["GroupId"]
        self.created(group_id, GroupId=group_id, **self.pick("VpcId"))
        self._change_rules({})

    def update(self, old: Json) -> None:
        super().update(old)
        self._change_rules(old)

    def delete(self) -> None:
        self.ec2.delete_security_group(GroupId=self.id)

    def _change_rules(self, old: Json) -> None:
        for direction, default in (("Ingress", []), ("Egress", [ALLOW_ALL])):
            before, after = (
                [permission(rule) for rule in side.get(f"SecurityGroup{direction}", [])] or default
                for side in (old, self.properties)
            )
            for verb, rules, others in (("revoke", before, after), ("authorize", after, before)):
                if changed := [rule for rule in rules if rule not in others]:
                    change = getattr(self.ec2, f"{verb}_security_group_{direction.lower()}")
                    change(GroupId=self.id, IpPermissions=changed)


class SecurityGroupRule(Ec2):
    def is_replaced_from(self, old: Json) -> bool:
        return (old["GroupId"], permission(old)) != (self.properties["GroupId"], permission(self.properties))

    def create(self) -> None:
        self._send("authorize")
        super().create()

    def delete(self) -> None:
        self._send("revoke")

    def _send(self, verb: str) -> None:
        direction = self.resource.type.removeprefix("AWS::EC2::SecurityGroup").lower()
        change = getattr(self.ec2, f"{verb}_security_group_{direction}")
        change(GroupId=self.properties["GroupId"], IpPermissions=[permission(self.properties)])


TYPES: dict[str, type[Native]] = {
    "AWS::EC2::VPC": Vpc,
    "AWS::EC2::Subnet": Subnet,
    "AWS::EC2::RouteTable": RouteTable,
    "AWS::EC2::SubnetRouteTableAssociation": RouteTableAssociation,
    "AWS::EC2::InternetGateway": InternetGateway,
    "AWS::EC2::Route": Route,
    "AWS::EC2::SecurityGroup": SecurityGroup,
    "AWS::EC2::SecurityGroupIngress": SecurityGroupRule,
    "AWS::EC2::SecurityGroupEgress": SecurityGroupRule,
}
