"""The AWS::EC2 types that MiniStack has an API for, but no CloudFormation handler."""

# MiniStack has no annotations.
# mypy: allow-untyped-calls

from typing import ClassVar

from ministack.core.responses import get_region
from ministack.services import ec2
from ministack.services.cloudformation import provisioners

from local_cloud.cloudformation.providers import BLOCKING_TYPES
from local_cloud.resource_types.base import HANDLERS, Provisioned, ResourceType, tags_of, unless_gone, without
from local_cloud.server import connection
from local_cloud.server.patching import Json

ALLOW_ALL = {"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}


class TaggedType(ResourceType):
    service = "ec2"
    tag_shape = "list"

    def tagged(self, resource_id: str, old: Json, new: Json) -> None:
        if removed := tags_of(old).keys() - tags_of(new).keys():
            self.client.delete_tags(Resources=[resource_id], Tags=[{"Key": key} for key in removed])
        if "Tags" in new:
            self.client.create_tags(Resources=[resource_id], Tags=new["Tags"])


class Eip(TaggedType):
    name = "AWS::EC2::EIP"
    create_only = ("Address", "IpamPoolId", "NetworkBorderGroup", "TransferAddress")

    def create(self, properties: Json) -> Provisioned:
        address = self.call("allocate_address", without(properties, "Tags"))
        return self.update(address["PublicIp"], {}, properties)

    def update(self, physical_id: str, old: Json, new: Json) -> Provisioned:
        (allocation,) = self._allocations(physical_id)
        self.tagged(allocation, old, new)
        return physical_id, {"PublicIp": physical_id, "AllocationId": allocation}

    def delete(self, physical_id: str, properties: Json) -> None:
        for allocation in self._allocations(physical_id):
            self.client.release_address(AllocationId=allocation)

    def _allocations(self, public_ip: str) -> list[str]:
        addresses = self.client.describe_addresses()["Addresses"]
        return [address["AllocationId"] for address in addresses if address["PublicIp"] == public_ip]


class NatGateway(TaggedType):
    name = "AWS::EC2::NatGateway"
    create_only = ("AllocationId", "ConnectivityType", "PrivateIpAddress", "SubnetId")

    def create(self, properties: Json) -> Provisioned:
        gateway = self.call("create_nat_gateway", without(properties, "Tags", "MaxDrainDurationSeconds"))
        return self.update(gateway["NatGateway"]["NatGatewayId"], {}, properties)

    def update(self, physical_id: str, old: Json, new: Json) -> Provisioned:
        self.tagged(physical_id, old, new)
        return physical_id, {"NatGatewayId": physical_id}

    def delete(self, physical_id: str, properties: Json) -> None:
        with unless_gone():
            self.client.delete_nat_gateway(NatGatewayId=physical_id)
            _forget_tags(physical_id)


class KeyPair(TaggedType):
    name = "AWS::EC2::KeyPair"
    name_property = "KeyName"
    create_only = ("KeyName", "KeyType", "KeyFormat", "PublicKeyMaterial")

    def create(self, properties: Json) -> Provisioned:
        method = "import_key_pair" if "PublicKeyMaterial" in properties else "create_key_pair"
        self.call(method, properties, partial=True)
        return self.update(properties["KeyName"], {}, properties)

    def update(self, physical_id: str, old: Json, new: Json) -> Provisioned:
        key = self._describe(physical_id)
        self.tagged(key["KeyPairId"], old, new)
        return physical_id, {name: key[name] for name in ("KeyPairId", "KeyFingerprint")}

    def delete(self, physical_id: str, properties: Json) -> None:
        with unless_gone():
            _forget_tags(self._describe(physical_id)["KeyPairId"])
            self.client.delete_key_pair(KeyName=physical_id)

    def _describe(self, name: str) -> Json:
        return dict(self.client.describe_key_pairs(KeyNames=[name])["KeyPairs"][0])


class Rule(ResourceType):
    service = "ec2"
    direction: ClassVar[str]

    def create(self, properties: Json) -> Provisioned:
        (permission,) = provisioners._ec2_sg_permissions([properties])
        permission["IpProtocol"] = str(permission["IpProtocol"])
        authorize = getattr(self.client, f"authorize_security_group_{self.direction}")
        rules = authorize(GroupId=properties["GroupId"], IpPermissions=[permission])["SecurityGroupRules"]
        return rules[0]["SecurityGroupRuleId"], {"Id": rules[0]["SecurityGroupRuleId"]}

    def update(self, physical_id: str, old: Json, new: Json) -> Provisioned:
        if without(old, "Description") == without(new, "Description"):
            self.delete(physical_id, old)  # MiniStack derives the id from the rule, so it stays the same.
        return self.create(new)

    def delete(self, physical_id: str, properties: Json) -> None:
        revoke = getattr(self.client, f"revoke_security_group_{self.direction}")
        with unless_gone():
            revoke(GroupId=properties["GroupId"], SecurityGroupRuleIds=[physical_id])


class Ingress(Rule):
    name = "AWS::EC2::SecurityGroupIngress"
    direction = "ingress"


class Egress(Rule):
    name = "AWS::EC2::SecurityGroupEgress"
    direction = "egress"

    def create(self, properties: Json) -> Provisioned:
        # The first declared rule takes the place of the default one.
        with unless_gone("InvalidPermission.NotFound"):
            self.client.revoke_security_group_egress(GroupId=properties["GroupId"], IpPermissions=[ALLOW_ALL])
        return super().create(properties)


def amend_security_group() -> None:
    """MiniStack's handler drops a group without asking EC2, which may refuse."""

    def delete(physical_id: str, _properties: Json) -> None:
        with unless_gone():
            connection().client("ec2", get_region()).delete_security_group(GroupId=physical_id)

    HANDLERS["AWS::EC2::SecurityGroup"]["delete"] = delete
    BLOCKING_TYPES.add("AWS::EC2::SecurityGroup")


def _forget_tags(resource_id: str) -> None:
    ec2._tags.pop(resource_id, None)


TYPES = (Eip, NatGateway, KeyPair, Ingress, Egress)
