"""Tracks the policies of deployed roles over time, and allows or denies each call that is made with a role."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from botocore.exceptions import ClientError

from cdk_settle_testing.api.call import ApiCall
from cdk_settle_testing.core.tags import tags_as_dict
from cdk_settle_testing.emulator_state import EmulatorState
from cdk_settle_testing.errors import AwsError, EmulatorUsageError
from cdk_settle_testing.iam.lookups import IamLookups
from cdk_settle_testing.iam.policy import PolicyStatement, RequiredPermission, as_list, statements_allow
from cdk_settle_testing.iam.quotas import RolePolicyQuotas
from cdk_settle_testing.iam.rules import CallToAuthorize, ServiceIamRules
from cdk_settle_testing.iam.supporting_services import IAM_RULES_BY_SERVICE
from cdk_settle_testing.moto_services.ec2_and_iam import aws_managed_policies

USED_IAM_ACTIONS: set[str] = set()
"""The IAM actions that a policy has allowed for some call in this process, since the set was last cleared."""


@dataclass(frozen=True)
class AccessDenial:
    role_arn: str
    action: str
    resource: str
    time: float
    is_due_to_propagation_delay: bool
    """The role's policies allow the call, but have not propagated yet."""

    def __str__(self) -> str:
        return f"User: {self.role_arn} is not authorized to perform: {self.action} on resource: {self.resource}"


@dataclass(frozen=True)
class AttachedPolicy:
    statements: list[PolicyStatement]
    roles: frozenset[str]


@cache
def _aws_managed_statements(arn: str) -> list[PolicyStatement]:
    """Return the statements of an AWS managed policy from moto's copy, with ARNs in the partition of `arn`."""
    policy = aws_managed_policies().get(arn.rpartition("/")[2]) if ":aws:policy/" in arn else None
    text = json.dumps(policy["Document"]["Statement"] if policy else [])
    return as_list(json.loads(text.replace("arn:aws:", arn.partition("iam:")[0])))


class IamAuthorizer:
    def __init__(self, emulator: EmulatorState) -> None:
        self._emulator = emulator
        self._authorizations = dict(IAM_RULES_BY_SERVICE)
        self.quotas = RolePolicyQuotas()
        self.denials: list[AccessDenial] = []
        self._policies: dict[str, AttachedPolicy] = {}
        self._roles: dict[str, list[str]] = {}
        self._stack_created_roles: set[str] = set()
        self._boundaries: dict[str, str | None] = {}
        self._timeline: defaultdict[str, list[tuple[float, list[PolicyStatement]]]] = defaultdict(list)

    def put_role(
        self, name: str, documents: Iterable[Mapping[str, Any]], managed_arns: list[str], boundary: str | None = None
    ) -> None:
        self._roles[name], self._boundaries[name] = managed_arns, boundary
        self._stack_created_roles.add(name)
        self.put_policy(f"role/{name}", documents, [name])

    def remove_role(self, name: str) -> None:
        self._roles.pop(name, None)
        self.remove_policy(f"role/{name}")

    def put_policy(self, key: str, documents: Iterable[Mapping[str, Any]], roles: Iterable[str]) -> None:
        """Store a policy and the roles that have it.

        `key` is a managed policy's ARN, or a unique id for an inline policy.
        """
        statements = [statement for document in documents for statement in as_list(document["Statement"])]
        self._policies[key] = AttachedPolicy(statements, frozenset(roles))
        self._record_policy_changes()

    def remove_policy(self, key: str) -> None:
        self._policies.pop(key, None)
        self._record_policy_changes()

    def register_service_rules(self, service: str, authorization: ServiceIamRules) -> None:
        self._authorizations[service] = authorization

    @property
    def rules_by_service(self) -> dict[str, ServiceIamRules]:
        return self._authorizations | {name: one.authorization for name, one in self._emulator.cloud.services.items()}

    def required_permissions(self, service: str, operation: str, params: dict[str, Any]) -> list[RequiredPermission]:
        emulator, authorization = self._emulator, self.rules_by_service.get(service)
        if not (authorization and (rule := authorization.rule_by_operation.get(operation))):
            raise EmulatorUsageError(
                f"{service}:{operation} is not in the table of rules of its service's ServiceIamRules"
            )
        return list(
            rule(CallToAuthorize(emulator.cloud, authorization, operation, params, emulator.service_linked_roles))
        )

    def resource_tags(self, arn: str) -> dict[str, str]:
        """Return the tags of a resource. A resource that is deleted or never existed has none."""
        authorization = self._rules_for_service_prefix(arn.split(":")[2]) if arn.count(":") >= 5 else None
        try:
            return tags_as_dict(authorization.read_resource_tags(self._emulator.cloud, arn) if authorization else None)
        except ClientError as error:
            if error.response["Error"]["Code"] == "NotEmulated":
                raise
            return {}

    def authorize_call(self, role_arn: str, call: ApiCall) -> None:
        permissions = self.required_permissions(call.service, call.operation, call.params)
        if denial := self._find_denial(role_arn, permissions):
            code, status = self.rules_by_service[call.service].access_denied_code_and_status
            if call.service == "stepfunctions" and denial.action.startswith("kms:"):
                code = "KmsAccessDeniedException"
            raise AwsError(code, str(denial), status)
        for permission in permissions:
            if permission.action == "iam:CreateServiceLinkedRole":
                self._emulator.service_linked_roles.add(str(permission.context["iam:AWSServiceName"]))

    def authorize_invoke(self, role_arn: str, function_arn: str) -> str | None:
        """Return the denial message if this role may not invoke the Lambda function, and otherwise None."""
        denial = self._find_denial(role_arn, [RequiredPermission("lambda:InvokeFunction", function_arn)])
        return str(denial) if denial else None

    def first_denied_permission(
        self, role: str, permissions: Iterable[RequiredPermission], ec2_tags: Callable[[str], Mapping[str, str]]
    ) -> RequiredPermission | None:
        """Return the first permission that a service role lacks. A role that no stack created is not checked."""
        if (name := role.rpartition("/")[2]) not in self._roles:
            return None
        statements = self._role_statements_at_time(name, self._emulator.now())
        tags_of = cache(lambda arn: ec2_tags(arn.rpartition("/")[2]))
        return next(
            (permission for permission in permissions if not self._role_allows(name, statements, permission, tags_of)),
            None,
        )

    def statements_of_role(self, role: str) -> list[PolicyStatement]:
        """Return the policy statements that stacks have given the role, without those of AWS managed policies."""
        attached = (
            policy for key, policy in self._policies.items() if role in policy.roles or key in self._roles[role]
        )
        return [statement for policy in attached for statement in policy.statements]

    def all_statements_ever_granted(self) -> list[PolicyStatement]:
        """Return the policy statements that stacks have given any role at any time."""
        return [one for timeline in self._timeline.values() for _, statements in timeline for one in statements]

    def _role_allows(
        self,
        role: str,
        statements: list[PolicyStatement],
        permission: RequiredPermission,
        tags_of: Callable[[str], Mapping[str, str]],
    ) -> bool:
        aws_managed = [statement for arn in self._roles.get(role, ()) for statement in _aws_managed_statements(arn)]
        service, boundary = (
            self._rules_for_service_prefix(permission.action.partition(":")[0]),
            self._boundaries.get(role),
        )
        has_key = service.has_service_specific_resource_tag_condition_key if service else True
        if not statements_allow(
            [*statements, *aws_managed], permission, tags_of, has_service_specific_resource_tag_condition_key=has_key
        ):
            return False
        return not boundary or statements_allow(
            self._boundary_statements(boundary),
            permission,
            tags_of,
            has_service_specific_resource_tag_condition_key=has_key,
        )

    def _rules_for_service_prefix(self, prefix: str) -> ServiceIamRules | None:
        return next((one for one in self.rules_by_service.values() if one.prefix == prefix), None)

    def _boundary_statements(self, arn: str) -> list[PolicyStatement]:
        if arn in self._policies:
            return self._policies[arn].statements
        return _aws_managed_statements(arn) or IamLookups(self._emulator.cloud).managed_policy_statements(arn)

    def _find_denial(self, role_arn: str, permissions: list[RequiredPermission]) -> AccessDenial | None:
        emulator, tags_of = self._emulator, cache(self.resource_tags)
        if emulator.uses_placeholders and role_arn.rpartition("/")[2] not in self._stack_created_roles:
            return None  # The policies of an imported role are not known, so its calls are allowed.
        global_keys = {"aws:RequestedRegion": emulator.region, "aws:PrincipalAccount": emulator.account}
        permissions = [
            RequiredPermission(permission.action, permission.resource, {**global_keys, **permission.context})
            for permission in permissions
        ]
        for lag in sorted({0.0, emulator.iam_policy_propagation_seconds}):
            statements = self._role_statements_at_time(role := role_arn.rpartition("/")[2], emulator.now() - lag)
            for permission in permissions:
                if not self._role_allows(role, statements, permission, tags_of):
                    denial = AccessDenial(
                        role_arn,
                        permission.action,
                        permission.resource,
                        emulator.now(),
                        is_due_to_propagation_delay=lag > 0,
                    )
                    self.denials.append(denial)
                    if not (denial.is_due_to_propagation_delay or emulator.tolerates_access_denied):
                        emulator.violations.append(f"{denial} (context: {dict(permission.context)})")
                    return denial
        USED_IAM_ACTIONS.update(permission.action for permission in permissions)
        return None

    def _role_statements_at_time(self, role: str, time: float) -> list[PolicyStatement]:
        return next((statements for since, statements in reversed(self._timeline[role]) if since <= time), [])

    def _record_policy_changes(self) -> None:
        for role in self._roles.keys() | self._timeline.keys():
            statements = self.statements_of_role(role) if role in self._roles else []
            if statements != self._role_statements_at_time(role, self._emulator.now()):
                self._timeline[role].append((self._emulator.now(), statements))
