"""IAM roles, instance profiles and policies."""

import json

from botocore.exceptions import ClientError

from cdk_settle_testing.cloudformation.records import Json
from cdk_settle_testing.cloudformation.resource_types.base import Native
from cdk_settle_testing.iam.policy import as_list

# Nothing in the cloud looks at the roles of these services, and its IAM is slow.
OWN_SERVICES = ("lambda.", "states.")


class Role(Native):
    create_only = ("RoleName", "Path")

    def create(self) -> None:
        name = self.name("RoleName")
        if self._is_in_cloud():
            self.client("iam").create_role(
                RoleName=name,
                AssumeRolePolicyDocument=json.dumps(self.properties["AssumeRolePolicyDocument"]),
                **self.pick("Path", "Tags", "PermissionsBoundary"),
            )
        arn = self.world.arn("iam", f"role{self.properties.get('Path', '/')}{name}")
        self.created(name, Arn=arn, RoleId=f"AROA{self.world.new_uuid()[:8].upper()}")
        self.update({})

    def update(self, old: Json) -> None:
        managed = self.properties.get("ManagedPolicyArns", [])
        inline = [policy["PolicyDocument"] for policy in self.properties.get("Policies", [])]
        self.world.access.put_role(self.id, inline, managed)
        self._change_attachments(old.get("ManagedPolicyArns", []), managed)

    def delete(self) -> None:
        self.world.access.remove_role(self.id)
        self._change_attachments(self.properties.get("ManagedPolicyArns", []), [])
        if self._is_in_cloud():
            self.client("iam").delete_role(RoleName=self.id)

    def _is_in_cloud(self) -> bool:
        statements = as_list(self.properties["AssumeRolePolicyDocument"]["Statement"])
        services = [service for each in statements for service in as_list(each["Principal"].get("Service", ""))]
        return not all(service.startswith(OWN_SERVICES) for service in services)

    def _change_attachments(self, old: list[str], new: list[str]) -> None:
        for arn in sorted(set(old) ^ set(new)) if self._is_in_cloud() else ():
            iam = self.client("iam")
            try:
                (iam.attach_role_policy if arn in new else iam.detach_role_policy)(RoleName=self.id, PolicyArn=arn)
            except ClientError:
                # The cloud need not hold all of AWS's own policies.
                if ":aws:policy/" not in arn:
                    raise


class InstanceProfile(Native):
    create_only = ("InstanceProfileName", "Path")

    def create(self) -> None:
        name = self.name("InstanceProfileName", 128)
        reply = self.client("iam").create_instance_profile(InstanceProfileName=name, **self.pick("Path"))
        self.created(name, Arn=reply["InstanceProfile"]["Arn"])
        self.update({})

    def update(self, old: Json) -> None:
        self._change_roles(old.get("Roles", []), self.properties["Roles"])

    def delete(self) -> None:
        self._change_roles(self.properties["Roles"], [])
        self.client("iam").delete_instance_profile(InstanceProfileName=self.id)

    def _change_roles(self, old: list[str], new: list[str]) -> None:
        for role in old:
            self.client("iam").remove_role_from_instance_profile(InstanceProfileName=self.id, RoleName=role)
        for role in new:
            self.client("iam").add_role_to_instance_profile(InstanceProfileName=self.id, RoleName=role)


class InlinePolicy(Native):
    def create(self) -> None:
        self.created(self.stack.invent_name(self.resource.logical_id))
        self.update({})

    def update(self, old: Json) -> None:
        roles = as_list(self.properties.get("Roles", self.properties.get("RoleName", [])))
        self.world.access.put_policy(self.id, [self.properties["PolicyDocument"]], roles)

    def delete(self) -> None:
        self.world.access.remove_policy(self.id)


class ManagedPolicy(InlinePolicy):
    create_only = ("ManagedPolicyName", "Path", "Description")

    def create(self) -> None:
        reply = self.client("iam").create_policy(
            PolicyName=self.name("ManagedPolicyName", 128),
            PolicyDocument=json.dumps(self.properties["PolicyDocument"]),
            **self.pick("Path"),
        )
        self.created(reply["Policy"]["Arn"], PolicyArn=reply["Policy"]["Arn"])
        self.update({})

    def delete(self) -> None:
        super().delete()
        self.client("iam").delete_policy(PolicyArn=self.id)


TYPES: dict[str, type[Native]] = {
    "AWS::IAM::Role": Role,
    "AWS::IAM::InstanceProfile": InstanceProfile,
    "AWS::IAM::Policy": InlinePolicy,
    "AWS::IAM::RolePolicy": InlinePolicy,
    "AWS::IAM::ManagedPolicy": ManagedPolicy,
}
