"""The StrictProfile aspect, which forbids risky operations such as adoption and replacement in an app or stack."""

from __future__ import annotations

import jsii
from aws_cdk import IAspect
from constructs import IConstruct

from cdk_settle_handlers.model.resource import ForbiddableAction

from ..props.errors import InvalidProps
from ..synth.hooks import add_aspect_to_stages
from .base import CustomResourceConstruct


@jsii.implements(IAspect)
class StrictProfile:
    """Forbids adoption, replacement, draining, lifting protection and restoring roles, unless you allow them.

    Apply it to an app, stack or construct with `apply_to`, or add it as an aspect. Where several profiles cover a
    resource, whatever one of them forbids is forbidden.

    Args:
        allow_adoption: Whether constructs may take over existing resources with `adopt`. If False, using `adopt` fails
            at synth. Default: False.
        allow_replacement: Whether an update may replace a resource. If False, such an update fails before it changes
            anything, unless the construct's `allow_replacement_of` names the resource. Default: False.
        allow_draining: Whether a delete may remove ECS services, tasks and instances, and Batch job queues. If False,
            deleting an ECS cluster that has any fails before it changes anything, and `delete_job_queues` fails at
            synth. Default: False.
        allow_lifting_protection: Whether a delete may turn off an EMR cluster's termination protection. If False,
            deleting a protected cluster fails before it changes anything. Default: False.
        allow_restoring_roles: Whether a delete may re-create a Batch service role that is gone. If False, using
            `restore_service_role` fails at synth. Default: False.
    """

    def __init__(
        self,
        *,
        allow_adoption: bool = False,
        allow_replacement: bool = False,
        allow_draining: bool = False,
        allow_lifting_protection: bool = False,
        allow_restoring_roles: bool = False,
    ) -> None:
        allowed = {
            ForbiddableAction.ADOPTION: allow_adoption,
            ForbiddableAction.REPLACEMENT: allow_replacement,
            ForbiddableAction.DRAINING: allow_draining,
            ForbiddableAction.DISABLING_TERMINATION_PROTECTION: allow_lifting_protection,
            ForbiddableAction.RECREATING_SERVICE_ROLES: allow_restoring_roles,
        }
        for switch, value in allowed.items():
            # CDK context values are strings, and the string "false" would be truthy.
            if not isinstance(value, bool):
                raise InvalidProps(
                    f"StrictProfile: allow_{switch.name.lower()} is {value!r}, but must be True or False"
                )
        self._forbidden = [switch for switch, value in allowed.items() if not value]

    def apply_to(self, scope: IConstruct) -> None:
        """Apply the profile to every cdk-settle resource in a scope, including those that are added later.

        Args:
            scope: The app, stack or construct to cover. A `Stage` inside it is covered only if it exists already.
        """
        add_aspect_to_stages(self, scope)

    def visit(self, node: IConstruct) -> None:
        """Apply the profile to one construct. CDK calls this for each construct in the scope."""
        if isinstance(node, CustomResourceConstruct):
            node._forbid_actions_for_strict_profile(self._forbidden)
