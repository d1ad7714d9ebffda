"""The provider of a stack: the Lambda function that CloudFormation calls, and the state machine that polls it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any, cast

from aws_cdk import Annotations, Aws, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_stepfunctions as sfn
from constructs import Construct

from cdk_settle_handlers.cloudformation import protocol
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.iam import IamAllowStatement

from ..synth.hooks import add_validation, run_after_aspects, run_as_aspect
from ..synth.nag_findings import NagReason
from ..synth.stacks import root_stack_of
from . import continuations, nag_reasons, settings_grants, template_size
from .asset import asset_folder
from .lambda_construct import LambdaConstruct, SettingValues
from .logical_ids import PROVIDER_ID, set_fixed_logical_id
from .managed_resource import ManagedResource
from .permissions import Permissions
from .policy import STACK_SCOPE, policy_statements
from .removal_check import RemovalCheck
from .role_limits import RoleLimits

RECONCILE_CONTEXT = "settle:reconcile"
_CUSTOMIZED_ROLES_CONTEXT = "@aws-cdk/iam:customizeRoles"


class Provider(LambdaConstruct):
    scope = STACK_SCOPE

    @staticmethod
    @cache  # The cache saves three calls to Node for each construct.
    def of(scope: Construct) -> Provider:
        stack = Stack.of(scope)
        existing = stack.node.try_find_child(PROVIDER_ID)
        return existing if isinstance(existing, Provider) else Provider(stack)

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack, PROVIDER_ID)
        self.stack = stack
        self._resources: list[ManagedResource] = []
        self._has_reported_policies = False
        self._is_template_finished = False
        self._stack_tags: dict[str, str] | None = None

        self._create_function(
            description="cdk-settle: creates, updates and deletes this stack's ECS, Batch and EMR resources",
            handler=protocol.PROVIDER_LAMBDA_HANDLER,
            code=asset_folder(),
            timeout=protocol.LAMBDA_TIMEOUT,
            retries=None,
        )
        function_arn = self._cfn_function.attr_arn
        self._waiter_grants = [IamAllowStatement(["lambda:InvokeFunction"], [function_arn])]
        self._waiter_role = self._create_role("WaiterRole", "states.amazonaws.com", self._waiter_grants)
        definition = sfn.DefinitionBody.from_string(json.dumps(protocol.state_machine_definition(function_arn)))
        machine = sfn.StateMachine(self, "Waiter", role=self._waiter_role, definition_body=definition)
        self._waiter = waiter = cast(sfn.CfnStateMachine, machine.node.default_child)
        # Undo any property injector: a name or type would replace the state machine, and an Express one cannot wait.
        waiter.state_machine_name = waiter.state_machine_type = None
        for name in ("Logs", "Role", "Function", "WaiterRole", "Waiter"):
            set_fixed_logical_id(self.node.find_child(name).node.default_child, name)

        self.permissions = Permissions(self, self._role, RoleLimits(stack.stack_name, self._execution_grants))
        # The waiter's ARN in the function's role or environment would be a dependency cycle. So the ARN goes into a
        # separate policy, and into each custom resource's properties.
        root = root_stack_of(stack)
        root_name = Aws.STACK_NAME if root is stack else root.stack_name
        self.waiter_policy = self.permissions.inline_policy("Waiter")
        self.waiter_policy.add(
            protocol.execution_and_stack_grants(
                STACK_SCOPE, waiter.ref, waiter.attr_name, root_name, is_nested=root is not stack
            )
        )
        self.request_properties = {"ServiceToken": function_arn, protocol.STATE_MACHINE_ARN_PROPERTY: waiter.ref}
        """The properties that every custom resource of this provider has."""
        self.removal_check = RemovalCheck(self, stack, self.request_properties)
        self.removal_check.resource.node.add_dependency(self.waiter_policy)
        self._providers_of_root = _providers_under(root)
        self._providers_of_root.append(self)
        if (nonce := self.node.try_get_context(RECONCILE_CONTEXT)) is not None:
            self.request_properties[protocol.FORCE_UPDATE_PROPERTY] = str(nonce)
        run_as_aspect(self._begin_synth, waiter)
        run_after_aspects(self._finish_template, self._cfn_function)
        add_validation(self, self._validate)

    def add_resource(self, resource: ManagedResource) -> None:
        self._resources.append(resource)

    def stack_tags(self) -> dict[str, str]:
        """The tags of the stack, including those that a nested stack inherits from its parents."""
        if self._stack_tags is None:
            self._stack_tags = {}
            stack: Stack | None = self.stack
            while stack is not None:
                self._stack_tags = {**stack.tags.tag_values(), **self._stack_tags}
                stack = stack.nested_stack_parent
        return self._stack_tags

    @property
    def _nag_reasons(self) -> Sequence[NagReason]:
        of_kinds = (reason for one in self._one_resource_of_each_kind.values() for reason in one._nag_policy_reasons)
        return [*super()._nag_reasons, *nag_reasons.PROVIDER, *of_kinds]

    @property
    def _one_resource_of_each_kind(self) -> dict[str, ManagedResource]:
        """Maps each resource type in the root stack and its nested stacks to one resource of that type."""
        return {one._model.type_name: one for provider in self._providers_of_root for one in provider._resources}

    @property
    def _is_outermost(self) -> bool:
        """The outermost removal check also covers stacks that lose their last resource, and so their own check."""
        return self is min(self._providers_of_root, key=lambda one: (one._nesting_depth, one.node.path))

    @cached_property
    def _nesting_depth(self) -> int:
        return sum(isinstance(scope, Stack) for scope in self.node.scopes)

    def _begin_synth(self) -> None:
        self._is_template_finished = False
        self._stack_tags = None  # The app may have read the tags before it had added them all.
        if self._is_outermost:
            self._allow_checking_other_stacks()
        self.permissions.choose_layout()

    def _allow_checking_other_stacks(self) -> None:
        """Each kind gets a separate policy, which CloudFormation deletes only after the check that needs the policy."""
        for name in sorted(self._one_resource_of_each_kind.keys() - {one._model.type_name for one in self._resources}):
            policy = self.permissions.inline_policy(f"Check{name.removeprefix('Custom::').removeprefix('Settle')}")
            policy.add(KINDS[name].grants.check_removal(STACK_SCOPE))
            self.removal_check.resource.node.add_dependency(policy)

    def _finish_template(self) -> list[str] | None:
        """Returns the granted ARNs, since CDK's search for references may miss an overflow policy that is new."""
        if self._is_template_finished:  # CDK can search a resource for references more than once in one synth.
            return None
        self._is_template_finished = True
        for resource in self._resources:
            resource._collect_tags()
        # Reading each option of each resource would take two calls to Node. This one call reads them all.
        resolved = self.stack.resolve([[one._resource.logical_id, one._cfn_options] for one in self._resources])
        by_id, conditions = {}, {}
        for resource, (logical_id, options) in zip(self._resources, resolved, strict=True):
            resource._finish_template(
                has_removal_policy="deletionPolicy" in options or "updateReplacePolicy" in options
            )
            by_id[logical_id] = resource
            conditions[logical_id] = options.get("condition", {}).get("Condition")
        self.permissions.finish_template()
        continuations.make_dependants_wait(self.stack, by_id)
        for resource in self._resources:
            resource._sort_dependencies()
        checked = [one.stack for one in self._providers_of_root] if self._is_outermost else []
        self.removal_check.finish_template(by_id, conditions, checked)
        return [arn for grant in self.permissions.grants for arn in grant.resources]

    def _configure(self, settings: SettingValues) -> None:
        super()._configure(settings)
        function, waiter = self._cfn_function, self._waiter
        if settings.memory_size:
            function.memory_size = settings.memory_size
        if settings.reserved_concurrent_executions:
            function.reserved_concurrent_executions = settings.reserved_concurrent_executions
        if key := settings.encryption_key:
            waiter.encryption_configuration = waiter.EncryptionConfigurationProperty(
                type="CUSTOMER_MANAGED_KMS_KEY", kms_key_id=key.key_arn
            )
            self._allow_function_role(settings_grants.use_key_for_waiter(STACK_SCOPE, key.key_arn))
            self._allow_waiter_role(settings_grants.use_key_for_waiter(STACK_SCOPE, key.key_arn))
        if settings.tracing is lambda_.Tracing.ACTIVE:
            waiter.tracing_configuration = waiter.TracingConfigurationProperty(enabled=True)
            self._allow_waiter_role(settings_grants.WRITE_AND_SAMPLE_TRACES)
        if settings.role:
            function.role = _replace_role(self._role, settings.role, function)
            self.permissions.remove_from_template()
        if settings.waiter_role:
            waiter.role_arn = _replace_role(self._waiter_role, settings.waiter_role, waiter)

    def _allow_waiter_role(self, grant: IamAllowStatement) -> None:
        self._waiter_grants.append(grant)
        self._waiter_role.add_to_principal_policy(*policy_statements([grant]))

    def _validate(self) -> Iterator[str]:
        yield from self.permissions.quota_problems()
        declarations = [one._template_properties for one in self._resources]
        for resource, properties in zip(self._resources, declarations, strict=True):
            yield from resource._validate(properties)
        yield from template_size.resource_count_problems(self.stack)
        yield from template_size.byte_count_problems(self.stack, declarations)
        yield from self._network_problems(self.permissions.grants)
        if not self._has_reported_policies:  # An app can be synthesized twice.
            self._has_reported_policies = True
            self._report_required_policies()

    def _report_required_policies(self) -> None:
        """Tell the user which policies the roles need that the app supplies."""
        if self.node.try_get_context(_CUSTOMIZED_ROLES_CONTEXT) is not None:
            for statement in self._required_policy(self.permissions.grants)["Statement"]:
                # Under Role.customize_roles, this call adds to CDK's policy report and not to the template.
                self._role.add_to_principal_policy(iam.PolicyStatement.from_json(statement))
        if not self.permissions.are_in_template:
            self._print_policy("role", "lambda", [*self._execution_grants, *self.permissions.grants])
        if not self._waiter_role.node.default_child:
            self._print_policy("waiter_role", "states", self._waiter_grants)

    def _required_policy(self, grants: Sequence[IamAllowStatement]) -> dict[str, Any]:
        from .required_policy import RequiredPolicy  # CDK's table of Regions is slow to import, and few apps need it.

        return RequiredPolicy(self.stack).document(grants)

    def _print_policy(self, role: str, service: str, grants: Sequence[IamAllowStatement]) -> None:
        policy = json.dumps(self._required_policy(grants), indent=2)
        Annotations.of(self).add_info_v2(
            f"cdk-settle:policyOf-{role}",
            f"The provider's {role} must trust {service}.amazonaws.com, and have this policy. "
            "A * in a name stands for what CloudFormation generates, and can match another stack's too. Replace it "
            f"once the stack exists:\n{policy}",
        )


@cache
def _providers_under(_root: Stack) -> list[Provider]:
    """The mutable list of the providers in a root stack and its nested stacks."""
    return []


def _replace_role(generated: iam.Role, supplied: iam.IRole, user: Construct) -> str:
    """Returns the supplied role's ARN. The generated role stays as an empty construct, since others depend on it."""
    for child in generated.node.children:
        generated.node.try_remove_child(child.node.id)
    user.node.add_dependency(supplied)
    return supplied.role_arn
