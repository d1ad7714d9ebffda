"""CloudFormation's resource types for IAM roles, instance profiles and policies."""

import json

from botocore.exceptions import ClientError

from cdk_settle_testing.cloudformation.records import Json
from cdk_settle_testing.cloudformation.resource_types.base import (
    NativeResource,
    ResourceTypes,
    TaggableResource,
    changed,
    tag_list,
)
from cdk_settle_testing.cloudformation.resource_types.world_backed import WorldBacked
from cdk_settle_testing.iam.policy import as_list
from cdk_settle_testing.iam.quotas import check_managed_policy

# Roles for these services are created in moto only with `all_native_types`: no service reads them, and moto is slow.
UNCHECKED_SERVICE_PRINCIPALS = ("lambda.", "states.")


class Role(WorldBacked, TaggableResource):
    service, name_property, create_only = "iam", "RoleName", ("RoleName", "Path")

    def create(self) -> None:
        name = self.name("RoleName")
        if self._is_created_in_moto():
            self.call("create_role", self.properties | {"RoleName": name}, partial=True)
        arn = self.world.arn("iam", f"role{self.properties.get('Path', '/')}{name}")
        self.set_id_and_attributes(name, Arn=arn, RoleId=f"AROA{self.world.new_uuid()[:8].upper()}")
        self.update(self.pick("AssumeRolePolicyDocument", "Tags"))

    def update(self, old: Json) -> None:
        inline = [policy["PolicyDocument"] for policy in self.properties.get("Policies", [])]
        managed = self.properties.get("ManagedPolicyArns", [])
        self.world.access.quotas.put_inline(self.id, [self.id], inline)
        self.world.access.quotas.attach(self.id, [self.id], managed)
        self.world.access.put_role(self.id, inline, managed, self.properties.get("PermissionsBoundary"))
        if self._is_created_in_moto():
            self._change_policies(old, self.properties)
            self.update_tags(self.id, old)
            if trust := changed(old, self.properties).get("AssumeRolePolicyDocument"):
                self.api.update_assume_role_policy(RoleName=self.id, PolicyDocument=json.dumps(trust))

    def delete(self) -> None:
        self.world.access.quotas.release(self.id)
        self.world.access.remove_role(self.id)
        if self._is_created_in_moto():
            self._change_policies(self.properties, {})
            self.api.delete_role(RoleName=self.id)

    def untag(self, name: str, keys: list[str]) -> None:
        self.api.untag_role(RoleName=name, TagKeys=keys)

    def tag(self, name: str, tags: dict[str, str]) -> None:
        self.api.tag_role(RoleName=name, Tags=tag_list(tags))

    def _is_created_in_moto(self) -> bool:
        statements = as_list(self.properties["AssumeRolePolicyDocument"]["Statement"])
        services = [service for each in statements for service in as_list(each["Principal"].get("Service", ""))]
        return self.world.all_native_types or not all(
            service.startswith(UNCHECKED_SERVICE_PRINCIPALS) for service in services
        )

    def _change_policies(self, old: Json, new: Json) -> None:
        before, after = (set(side.get("ManagedPolicyArns", [])) for side in (old, new))
        for arn in sorted(before ^ after):
            if self.world.all_native_types:
                self.world.cloud.load_aws_policy(arn)
            change = self.api.attach_role_policy if arn in after else self.api.detach_role_policy
            try:
                change(RoleName=self.id, PolicyArn=arn)
            except ClientError:
                # moto may not have loaded this AWS managed policy, which is not an error.
                if ":aws:policy/" not in arn:
                    raise
        listed = ([(self.id, policy) for policy in side.get("Policies", [])] for side in (old, new))
        _change_inline(self, *listed)


def _change_inline(resource: NativeResource, old: list[tuple[str, Json]], new: list[tuple[str, Json]]) -> None:
    """Update the (role, policy) pairs that IAM's API shows as inline policies. `world.access` enforces the policies."""
    if not resource.world.all_native_types:
        return
    for role, policy in new:
        resource.call("put_role_policy", policy | {"RoleName": role}, partial=True)
    before, after = ({(role, policy["PolicyName"]) for role, policy in side} for side in (old, new))
    for role, name in sorted(before - after):
        resource.api.delete_role_policy(RoleName=role, PolicyName=name)


class InstanceProfile(NativeResource):
    service, name_property, create_only = "iam", "InstanceProfileName", ("InstanceProfileName", "Path")

    def create(self) -> None:
        name = self.name("InstanceProfileName", 128)
        reply = self.api.create_instance_profile(InstanceProfileName=name, **self.pick("Path"))
        self.set_id_and_attributes(name, Arn=reply["InstanceProfile"]["Arn"])
        self.update({})

    def update(self, old: Json) -> None:
        self._change_roles(old.get("Roles", []), self.properties["Roles"])

    def delete(self) -> None:
        self._change_roles(self.properties["Roles"], [])
        self.api.delete_instance_profile(InstanceProfileName=self.id)

    def _change_roles(self, old: list[str], new: list[str]) -> None:
        for role in old:
            self.api.remove_role_from_instance_profile(InstanceProfileName=self.id, RoleName=role)
        for role in new:
            self.api.add_role_to_instance_profile(InstanceProfileName=self.id, RoleName=role)


class InlinePolicy(WorldBacked):
    service = "iam"

    def create(self) -> None:
        self.set_id_and_attributes(self.stack.generate_name(self.resource.logical_id))
        self.update({})

    def update(self, old: Json) -> None:
        self.count_against_quotas()
        self.attach(old, self.properties)
        self.world.access.put_policy(self.id, [self.properties["PolicyDocument"]], _roles(self.properties))

    def delete(self) -> None:
        self.world.access.quotas.release(self.id)
        self.world.access.remove_policy(self.id)
        self.attach(self.properties, {})

    def count_against_quotas(self) -> None:
        self.world.access.quotas.put_inline(self.id, _roles(self.properties), [self.properties["PolicyDocument"]])

    def attach(self, old: Json, new: Json) -> None:
        _change_inline(self, *([(role, side) for role in _roles(side)] for side in (old, new)))


class ManagedPolicy(InlinePolicy):
    name_property, create_only = "ManagedPolicyName", ("ManagedPolicyName", "Path", "Description")

    def create(self) -> None:
        request = {"PolicyName": self.name("ManagedPolicyName", 128)} | self.pick("PolicyDocument", "Path")
        arn = self.call("create_policy", request)["Policy"]["Arn"]
        self.set_id_and_attributes(arn, PolicyArn=arn)
        self.update({})

    def delete(self) -> None:
        super().delete()
        self.api.delete_policy(PolicyArn=self.id)

    def count_against_quotas(self) -> None:
        check_managed_policy(self.properties["PolicyDocument"])
        self.world.access.quotas.attach(self.id, _roles(self.properties), [self.id])

    def attach(self, old: Json, new: Json) -> None:
        for role in sorted({*_roles(old)} ^ {*_roles(new)}) if self.world.all_native_types else ():
            change = self.api.attach_role_policy if role in _roles(new) else self.api.detach_role_policy
            change(RoleName=role, PolicyArn=self.id)


def _roles(policy: Json) -> list[str]:
    return as_list(policy.get("Roles", policy.get("RoleName", [])))


RESOURCE_TYPES = ResourceTypes(
    always={
        "AWS::IAM::Role": Role,
        "AWS::IAM::InstanceProfile": InstanceProfile,
        "AWS::IAM::Policy": InlinePolicy,
        "AWS::IAM::RolePolicy": InlinePolicy,
        "AWS::IAM::ManagedPolicy": ManagedPolicy,
    }
)
