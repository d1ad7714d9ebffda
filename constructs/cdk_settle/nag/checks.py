"""Applies cdk-nag's rules to the library's custom resources, which the standard rules skip because of their types."""

from __future__ import annotations

from typing import cast

import jsii
from aws_cdk import CfnResource
from cdk_nag import IApplyRule, NagMessageLevel, NagPack, NagRuleCompliance
from constructs import IConstruct

from ..resource.base import CustomResourceConstruct
from ..synth.nag_findings import NagRule


class SettleChecks(NagPack):
    """Applies AwsSolutions' rules EMR2, EMR4, EMR5, EMR6 and ECS4 to cdk-settle's clusters.

    Add it beside `AwsSolutionsChecks`, with `Validations.of(app).add_plugins`. Its findings have the same ids, such as
    AwsSolutions-EMR2, and are acknowledged in the same way.

    Args:
        scope: The app that the pack is added to.
        verbose: Whether each finding also explains its rule. Default: False.
    """

    def __init__(self, scope: IConstruct | None = None, *, verbose: bool = False) -> None:
        super().__init__(scope, verbose=verbose)
        self._pack_name = "AwsSolutions"

    @property
    def name(self) -> str:
        """The name of the pack in CDK's validation report."""
        return "AwsSolutions for cdk-settle"

    def _check_resource(self, node: CfnResource) -> None:
        if isinstance(owner := node.node.scope, CustomResourceConstruct) and node is owner._resource:
            for rule in owner._nag_rules:
                self._apply_rule(cast(IApplyRule, _NagRuleForResource(rule, owner)))


@jsii.implements(IApplyRule)
class _NagRuleForResource:
    def __init__(self, rule: NagRule, construct: CustomResourceConstruct) -> None:
        self._rule, self._construct = rule, construct

    @property
    def rule_suffix_override(self) -> str:
        return self._rule.id

    @property
    def info(self) -> str:
        return self._rule.finding_message

    @property
    def explanation(self) -> str:
        return self._rule.explanation

    @property
    def level(self) -> NagMessageLevel:
        return NagMessageLevel.ERROR

    @property
    def node(self) -> CfnResource:
        return self._construct._resource

    def rule(self, _node: CfnResource) -> NagRuleCompliance:
        is_met = self._rule.is_compliant(self._construct._template_properties, self._construct.stack)
        return NagRuleCompliance.COMPLIANT if is_met else NagRuleCompliance.NON_COMPLIANT
