"""Acknowledges exactly those findings that the library cannot avoid, and none that the app's own code causes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import jsii
from aws_cdk import Acknowledgment, AspectPriority, Aspects, CfnResource, IAspect, Stack, Stage, Validations
from cdk_nag import AwsSolutionsChecks, WriteNagSuppressionsToCloudFormationAspect
from constructs import IConstruct

from ..props.errors import InvalidProps
from ..synth.hooks import lazy_value_at_template_render
from ..synth.nag_findings import NagSuppression

_CDK_NAG_METADATA_KEY = "cdk_nag"


def acknowledge_inherent_findings(scope: IConstruct) -> None:
    """Acknowledge, each with its reason, the AwsSolutions findings that cdk-settle's constructs cannot avoid.

    It covers constructs that are added later too. A finding that a prop or a setting would clear is left, and so is
    one that your own grants cause.

    Args:
        scope: The app, stage or stack to cover.
    """
    if not isinstance(scope, Stack | Stage):
        raise InvalidProps(f"acknowledge_inherent_findings got {scope!r}, but needs an App, a Stage or a Stack")
    Aspects.of(scope).add(_AcknowledgeNagFindingsAspect(scope), priority=AspectPriority.DEFAULT)


@jsii.implements(IAspect)
class _AcknowledgeNagFindingsAspect:
    """A finding's id contains an ARN as the template has it, so findings are acknowledged while CDK renders."""

    def __init__(self, scope: IConstruct) -> None:
        self._scope = scope
        self._acknowledged_paths: set[str] = set()

    def visit(self, node: IConstruct) -> None:
        if node is self._scope:
            self._acknowledged_paths.clear()
            # Aspects do not enter a Stage, and CDK has rendered the inner stages before it runs this aspect.
            for stage in (one for one in node.node.find_all()[1:] if Stage.is_stage(one)):
                for owner in stage.node.find_all():
                    self._acknowledge_findings_in_construct(owner)
        elif isinstance(node, CfnResource) and (
            owners := [one for one in node.node.scopes if _nag_suppressions_of_construct(one)]
        ):
            node.add_override(
                f"Metadata.{_CDK_NAG_METADATA_KEY}",
                lazy_value_at_template_render(partial(self._render_nag_metadata, node, owners)),
            )

    def _render_nag_metadata(self, resource: CfnResource, owners: Sequence[IConstruct]) -> object:
        for owner in owners:
            self._acknowledge_findings_in_construct(owner)
        return resource.get_metadata(_CDK_NAG_METADATA_KEY)

    def _acknowledge_findings_in_construct(self, owner: IConstruct) -> None:
        if not (reasons := _nag_suppressions_of_construct(owner)) or owner.node.path in self._acknowledged_paths:
            return
        self._acknowledged_paths.add(owner.node.path)
        by_path = {one.node.path: one for one in owner.node.find_all()}
        for violation in AwsSolutionsChecks().validate_scope(owner).violations:
            finding = violation.rule_name.removeprefix("AwsSolutions-")
            for path in (str(one.construct_path) for one in violation.violating_resources):
                relative = path.removeprefix(f"{owner.node.path}/").removesuffix("/Resource")
                if text := next((one.reason for one in reasons if one.applies_to(relative, finding)), None):
                    Validations.of(by_path[path]).acknowledge(Acknowledgment(id=violation.rule_name, reason=text))
                    _write_nag_suppressions_to_metadata(by_path[path])


def _nag_suppressions_of_construct(construct: IConstruct) -> Sequence[NagSuppression]:
    return getattr(construct, "_nag_suppressions", ())


def _write_nag_suppressions_to_metadata(resource: IConstruct) -> None:
    """Repeat the aspect that write_suppressions_to_cloud_formation adds, since that aspect has already run."""
    for aspect in (aspect for scope in resource.node.scopes for aspect in Aspects.of(scope).all):
        if isinstance(aspect, WriteNagSuppressionsToCloudFormationAspect):
            aspect.visit(resource)
