"""The types and functions with which a service states the IAM permissions that each of its operations requires."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cdk_settle_testing.core.cloud_access import CloudAccess
from cdk_settle_testing.core.tags import tags_as_dict
from cdk_settle_testing.iam.lookups import IamLookups
from cdk_settle_testing.iam.policy import RequiredPermission, as_list

ConditionKeys = dict[str, str | list[str]]
AuthorizationRule = Callable[["CallToAuthorize"], Iterable[RequiredPermission]]


@dataclass(frozen=True, kw_only=True)
class ServiceIamRules:
    """How IAM authorizes the calls of one service, according to AWS's Service Authorization Reference."""

    prefix: str
    """The service's IAM actions and ARNs have this prefix, such as "s3"."""
    rules: Mapping[str, AuthorizationRule]
    """Maps API operations to their authorization rule. A key lists, with spaces, the operations that share a rule."""
    read_resource_tags: Callable[[CloudAccess, str], Any] = lambda _cloud, _arn: None
    """This function returns the tags of the resource with an ARN, for conditions on aws:ResourceTag."""
    access_denied_code_and_status: tuple[str, int] = ("AccessDeniedException", 400)
    """A denied call gets this error code and HTTP status."""
    has_service_specific_request_tag_condition_key: bool = False
    """The service has the condition key PREFIX:RequestTag as well as aws:RequestTag."""
    has_service_specific_resource_tag_condition_key: bool = True
    """The service has the condition key PREFIX:ResourceTag as well as aws:ResourceTag."""

    @cached_property
    def rule_by_operation(self) -> dict[str, AuthorizationRule]:
        return {operation: rule for names, rule in self.rules.items() for operation in names.split()}


@dataclass(frozen=True)
class CallToAuthorize:
    """One API call, with methods that build the permissions that it requires."""

    cloud: CloudAccess
    authorization: ServiceIamRules
    operation: str
    params: dict[str, Any]
    service_linked_roles: set[str]
    """The account has a service-linked role for each of these service principals."""

    @property
    def iam(self) -> IamLookups:
        return IamLookups(self.cloud)

    def arn(self, resource_type: str, name: str) -> str:
        return name if name.startswith("arn:") else self.cloud.arn(self.authorization.prefix, f"{resource_type}/{name}")

    def required_permission(
        self, resource: str, context: ConditionKeys | None = None, action: str | None = None
    ) -> RequiredPermission:
        """Return the permission for the call's own action, with the request's tags among its condition keys."""
        prefix, tags = self.authorization.prefix, tags_as_dict(self.params.get("tags", self.params.get("Tags")))
        keys = self.params.get("tagKeys", self.params.get("TagKeys", list(tags)))
        known: ConditionKeys = {f"aws:RequestTag/{key}": value for key, value in tags.items()}
        if self.authorization.has_service_specific_request_tag_condition_key:
            known |= {f"{prefix}:RequestTag/{key}": value for key, value in tags.items()}
        return RequiredPermission(
            action or f"{prefix}:{self.operation}", resource, {**known, "aws:TagKeys": keys, **(context or {})}
        )

    def tag_on_create_permissions(
        self, action: str, resource: str, context: ConditionKeys | None = None
    ) -> Iterator[RequiredPermission]:
        if self.params.get("tags") or self.params.get("Tags"):
            yield self.required_permission(resource, context, action)

    def pass_role_permissions(self, role: str | None, service: str) -> Iterator[RequiredPermission]:
        if role:
            yield RequiredPermission("iam:PassRole", self.iam.role_arn(role), {"iam:PassedToService": service})

    def pass_instance_profile_permissions(self, profile: str | None) -> Iterator[RequiredPermission]:
        found = self.iam.instance_profile(profile) if profile else None
        for role in found["RoleArns"] if found else ():
            yield from self.pass_role_permissions(role, "ec2.amazonaws.com")

    def service_linked_role_permissions(self, service: str, role_name: str) -> Iterator[RequiredPermission]:
        """Yield the permission to create a service-linked role, unless the account already has that role."""
        if service not in self.service_linked_roles:
            role = self.cloud.arn("iam", f"role/aws-service-role/{service}/{role_name}")
            yield RequiredPermission("iam:CreateServiceLinkedRole", role, {"iam:AWSServiceName": service})


def require_action_on_all_resources(call: CallToAuthorize) -> Iterator[RequiredPermission]:
    """Require the action on `Resource: "*"`, as IAM does for an action that has no resource type."""
    yield call.required_permission("*")


def require_action_on_named_resource(kind: str, key: str, default: str = "*") -> AuthorizationRule:
    """Return a rule that requires the action on each resource that the request parameter `key` names."""
    return lambda call: [
        call.required_permission(call.arn(kind, name)) for name in as_list(call.params.get(key) or default)
    ]
