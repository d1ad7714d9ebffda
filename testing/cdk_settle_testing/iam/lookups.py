"""Reads the roles, instance profiles and managed policies that IAM needs in order to authorize a call."""

from collections.abc import Mapping
from typing import Any

from botocore.exceptions import ClientError

from cdk_settle_testing.core.cloud_access import CloudAccess
from cdk_settle_testing.iam.policy import as_list


class IamLookups:
    def __init__(self, cloud: CloudAccess) -> None:
        self._cloud = cloud

    def role_arn(self, name_or_arn: str) -> str:
        """Return the ARN of a role, including its path. The argument is the role's name or ARN."""
        if name_or_arn.startswith("arn:"):
            return name_or_arn
        role = self._cloud.ec2_and_iam.role(name_or_arn.rpartition("/")[2])
        return str(role["Arn"]) if role else self._cloud.arn("iam", f"role/{name_or_arn}")

    def instance_profile(self, name_or_arn: str) -> Mapping[str, Any] | None:
        return self._cloud.ec2_and_iam.instance_profile(name_or_arn.rpartition("/")[2])

    def permissions_boundary_arn(self, role_name: str) -> str | None:
        try:
            role = self._cloud.client("iam").get_role(RoleName=role_name)["Role"]
        except ClientError:
            return None
        boundary: str | None = role.get("PermissionsBoundary", {}).get("PermissionsBoundaryArn")
        return boundary

    def managed_policy_statements(self, arn: str) -> list[Any]:
        """Return the statements of a customer managed policy that was created outside any stack."""
        iam = self._cloud.client("iam")
        version = iam.get_policy(PolicyArn=arn)["Policy"]["DefaultVersionId"]
        document: Any = iam.get_policy_version(PolicyArn=arn, VersionId=version)["PolicyVersion"]["Document"]
        return as_list(document["Statement"])
