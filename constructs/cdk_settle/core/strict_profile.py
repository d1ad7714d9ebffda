"""Switches off the library's riskier moves for a whole app or stack."""

from __future__ import annotations

import jsii
from aws_cdk import AspectPriority, Aspects, IAspect, Stage
from constructs import IConstruct

from cdk_settle_handlers.model.resource import Switch

from .errors import InvalidProps
from .resource import SettledResource


@jsii.implements(IAspect)
class StrictProfile:
    """Refuses adoption, replacement, forced draining, lifting protection and restoring roles, unless allowed.

    Apply it with `apply_to`, or as an aspect. Where profiles overlap, whatever one of them forbids is forbidden.

    Args:
        allow_adoption: Allow the `adopt` prop. Otherwise it fails at synth.
        allow_replacement: Allow an update to replace a resource. Otherwise that update fails before any write.
        allow_draining: Allow a delete to remove ECS services, tasks and instances, and Batch job queues. Otherwise
            the delete of a cluster that has any fails before any write, and `delete_job_queues` fails at synth.
        allow_lifting_protection: Allow a delete to lift EMR's termination protection. Otherwise that delete fails
            before any write.
        allow_restoring_roles: Allow the `restore_service_role` prop. Otherwise it fails at synth.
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
            Switch.ADOPTION: allow_adoption,
            Switch.REPLACEMENT: allow_replacement,
            Switch.DRAINING: allow_draining,
            Switch.LIFTING_PROTECTION: allow_lifting_protection,
            Switch.RESTORING_ROLES: allow_restoring_roles,
        }
        for switch, value in allowed.items():
            # Context values are strings, and "false" would count as allowed.
            if not isinstance(value, bool):
                raise InvalidProps(
                    f"StrictProfile: allow_{switch.name.lower()} is {value!r}, but must be True or False"
                )
        self._forbidden = [switch for switch, value in allowed.items() if not value]

    def apply_to(self, scope: IConstruct) -> None:
        """Apply the profile to every cdk-settle resource in an app, stack or construct, later ones included."""
        # Aspects do not enter a Stage, so each stage that exists by now gets the profile too.
        for stage in [scope, *(node for node in scope.node.find_all()[1:] if Stage.is_stage(node))]:
            Aspects.of(stage).add(self, priority=AspectPriority.MUTATING)

    def visit(self, node: IConstruct) -> None:
        """Called by CDK for each construct in the scope."""
        if isinstance(node, SettledResource):
            node._forbid(self._forbidden)
