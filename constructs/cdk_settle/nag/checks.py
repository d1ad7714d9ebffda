"""cdk-nag's rules look for the native resource types, and so pass over our clusters."""

from __future__ import annotations

from typing import cast

import jsii
from aws_cdk import CfnResource
from cdk_nag import IApplyRule, NagMessageLevel, NagPack, NagRuleCompliance
from constructs import IConstruct

from ..resource.base import SettledResource
from .rules import RULES, Rule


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
        rules = RULES.get(node.cfn_resource_type, ())
        if rules and isinstance(cluster := node.node.scope, SettledResource):
            for rule in rules:
                self._apply_rule(cast(IApplyRule, _Applied(rule, cluster)))


@jsii.implements(IApplyRule)
class _Applied:
    def __init__(self, rule: Rule, cluster: SettledResource) -> None:
        self._rule, self._cluster = rule, cluster

    @property
    def rule_suffix_override(self) -> str:
        return self._rule.id

    @property
    def info(self) -> str:
        return self._rule.finding

    @property
    def explanation(self) -> str:
        return self._rule.explanation

    @property
    def level(self) -> NagMessageLevel:
        return NagMessageLevel.ERROR

    @property
    def node(self) -> CfnResource:
        return self._cluster._resource

    def rule(self, _node: CfnResource) -> NagRuleCompliance:
        return NagRuleCompliance.COMPLIANT if self._rule.is_met(self._cluster) else NagRuleCompliance.NON_COMPLIANT
