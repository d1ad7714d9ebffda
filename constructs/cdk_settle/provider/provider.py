"""One per stack: the function that CloudFormation calls, and the state machine that waits for it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any, cast

from aws_cdk import Annotations, Aspects, Aws, CfnResource, IAspect, MissingRemovalPolicies, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_stepfunctions as sfn
from constructs import Construct

from cdk_settle_handlers.cloudformation import protocol
from cdk_settle_handlers.model.iam import Grant

from ..synth.aspects import run_among_aspects
from ..synth.stacks import root_of
from ..synth.validation import Validation
from . import continuations, hosting_grants, template_size
from .asset import asset_folder
from .host import Host, Settings
from .ids import PROVIDER_ID, frozen
from .permissions import Permissions
from .policy import HERE, statements_of
from .removal_check import RemovalCheck
from .role_limits import RoleLimits
from .tenant import Tenant

RECONCILE_CONTEXT = "settle:reconcile"
_CUSTOMIZED_ROLES = "@aws-cdk/iam:customizeRoles"


class Provider(Host):
    scope = HERE

    @staticmethod
    @cache  # Three round trips to Node for each construct would add up.
    def of(scope: Construct) -> Provider:
        stack = Stack.of(scope)
        existing = stack.node.try_find_child(PROVIDER_ID)
        return existing if isinstance(existing, Provider) else Provider(stack)

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack, PROVIDER_ID)
        self._stack = stack
        self._tenants: list[Tenant] = []
        self._has_told_policies = False
        self._stack_tags: dict[str, str] | None = None

        self._make_function(
            description="cdk-settle: creates, updates and deletes this stack's ECS, Batch and EMR resources",
            handler=protocol.HANDLER,
            code=asset_folder(),
            timeout=protocol.LAMBDA_TIMEOUT,
            retries=None,
        )
        function_arn = self._cfn_function.attr_arn
        self._waiter_grants = [Grant(["lambda:InvokeFunction"], [function_arn])]
        self._waiter_role = self._make_role("WaiterRole", "states.amazonaws.com", self._waiter_grants)
        definition = sfn.DefinitionBody.from_string(json.dumps(protocol.waiter_definition(function_arn)))
        machine = sfn.StateMachine(self, "Waiter", role=self._waiter_role, definition_body=definition)
        self._waiter = waiter = cast(sfn.CfnStateMachine, machine.node.default_child)
        # Whatever an injector says: either would replace it, and an Express one cannot wait.
        waiter.state_machine_name = waiter.state_machine_type = None
        for name in ("Logs", "Role", "Function", "WaiterRole", "Waiter"):
            frozen(self.node.find_child(name).node.default_child, name)

        self.permissions = Permissions(self, self._role, RoleLimits(stack.stack_name, self._own_grants))
        # A policy of its own, and the ARN as a property: in the function's role or environment, either is a cycle.
        root = root_of(stack)
        root_name = Aws.STACK_NAME if root is stack else root.stack_name
        grants = protocol.waiter_grants(HERE, waiter.ref, waiter.attr_name, root_name, is_nested=root is not stack)
        self.waiter_policy = self.permissions.allow("Waiter", grants)
        self.envelope = {"ServiceToken": function_arn, protocol.WAITER_KEY: waiter.ref}
        self.removal_check = RemovalCheck(self, stack, self.envelope, self._tenants)
        self.removal_check.resource.node.add_dependency(self.waiter_policy)
        self._family = _providers_under(root)
        self._family.append(self)
        if (nonce := self.node.try_get_context(RECONCILE_CONTEXT)) is not None:
            self.envelope[protocol.RECONCILE_KEY] = str(nonce)
        run_among_aspects(self._begin_synth, waiter)
        self.node.add_validation(Validation(self._problems))

    def serve(self, tenant: Tenant) -> None:
        self._tenants.append(tenant)

    def tags(self) -> dict[str, str]:
        """The stack's. A nested stack has its parents' too."""
        if self._stack_tags is None:
            self._stack_tags = {}
            stack: Stack | None = self._stack
            while stack is not None:
                self._stack_tags = {**stack.tags.tag_values(), **self._stack_tags}
                stack = stack.nested_stack_parent
        return self._stack_tags

    def destroy_by_default(self, resource: CfnResource) -> None:
        """Give it DESTROY unless it has a removal policy. CDK's aspect does that in one round trip instead of four."""
        self._missing_policies.visit(resource)

    @cached_property
    def _missing_policies(self) -> IAspect:
        unused = Construct(self, "Defaults")
        MissingRemovalPolicies.of(unused).destroy()
        return Aspects.of(unused).all[0]

    def _begin_synth(self) -> None:
        self._stack_tags = None  # The app may have asked for them before it had added them all.
        # The outermost check answers for the stacks that lose their last resource, and with it their own check.
        is_outermost = self is min(self._family, key=lambda one: (one._depth, one.node.path))
        self.removal_check.begin_synth([one._stack for one in self._family] if is_outermost else [])
        if is_outermost:
            self._allow_checking_other_stacks()
        self.permissions.draft()

    @cached_property
    def _depth(self) -> int:
        return sum(isinstance(scope, Stack) for scope in self.node.scopes)

    def _allow_checking_other_stacks(self) -> None:
        """Each kind has a policy of its own, which CloudFormation deletes only after the check that needs it."""
        elsewhere = {one._model: one for provider in self._family for one in provider._tenants}
        for model in sorted(elsewhere.keys() - {one._model for one in self._tenants}, key=lambda one: one.type_name):
            name = f"Check{model.type_name.removeprefix('Custom::Settle')}"
            policy = self.permissions.allow(name, elsewhere[model]._removal_check_grants())
            self.removal_check.resource.node.add_dependency(policy)

    def _configure(self, settings: Settings) -> None:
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
            self._let_lambda(hosting_grants.waiter_data(HERE, key.key_arn))
            self._let_waiter(hosting_grants.waiter_data(HERE, key.key_arn))
        if settings.tracing is lambda_.Tracing.ACTIVE:
            waiter.tracing_configuration = waiter.TracingConfigurationProperty(enabled=True)
            self._let_waiter(hosting_grants.SAMPLED_TRACES)
        if settings.role:
            function.role = _in_place_of(self._role, settings.role, function)
            self.permissions.withdraw()
        if settings.waiter_role:
            waiter.role_arn = _in_place_of(self._waiter_role, settings.waiter_role, waiter)

    def _let_waiter(self, grant: Grant) -> None:
        self._waiter_grants.append(grant)
        self._waiter_role.add_to_principal_policy(*statements_of([grant]))

    def _problems(self) -> Iterator[str]:
        continuations.hold_back_dependants(self._stack, self._tenants)
        yield from self.permissions.finish()
        declarations = []
        for tenant in self._tenants:
            problems, declaration = tenant._finish()
            declarations.append(declaration)
            yield from problems
        self.removal_check.finish()
        room = template_size.room_for_resources(self._stack, len(self._tenants))
        for tenant in self._tenants[: max(room, 0)]:
            tenant._mark()
        yield from template_size.too_many_resources(self._stack, room)
        yield from template_size.problems(self._stack, declarations)
        yield from self._network_problems(self.permissions.grants)
        if not self._has_told_policies:  # An app can be synthesized twice.
            self._has_told_policies = True
            self._tell_policies()

    def _tell_policies(self) -> None:
        """For the roles that someone else makes."""
        if self.node.try_get_context(_CUSTOMIZED_ROLES) is not None:
            for statement in self._needed_policy(self.permissions.grants)["Statement"]:
                # This only adds to CDK's report.
                self._role.add_to_principal_policy(iam.PolicyStatement.from_json(statement))
        if not self.permissions.are_deployed:
            self._print_policy("role", "lambda", [*self._own_grants, *self.permissions.grants])
        if not self._waiter_role.node.default_child:
            self._print_policy("waiter_role", "states", self._waiter_grants)

    def _needed_policy(self, grants: Sequence[Grant]) -> dict[str, Any]:
        from .needed_policy import NeededPolicy  # Few apps need it, and CDK's table of Regions is slow to import.

        return NeededPolicy(self._stack).document(grants)

    def _print_policy(self, role: str, service: str, grants: Sequence[Grant]) -> None:
        policy = json.dumps(self._needed_policy(grants), indent=2)
        Annotations.of(self).add_info_v2(
            f"cdk-settle:policyOf-{role}",
            f"The provider's {role} must trust {service}.amazonaws.com, and have this policy. "
            "A * in a name stands for what CloudFormation generates, and can match another stack's too. Replace it "
            f"once the stack exists:\n{policy}",
        )


@cache
def _providers_under(_root: Stack) -> list[Provider]:
    return []


def _in_place_of(ours: iam.Role, theirs: iam.IRole, user: Construct) -> str:
    """Returns the ARN. Our construct stays, empty, since others depend on it."""
    for child in ours.node.children:
        ours.node.try_remove_child(child.node.id)
    user.node.add_dependency(theirs)
    return theirs.role_arn
