"""Makes the parts of a construct share the fate of its main resource."""

from __future__ import annotations

import jsii
from aws_cdk import AspectPriority, Aspects, CfnDeletionPolicy, CfnResource, IAspect
from constructs import IConstruct


@jsii.implements(IAspect)
class _RetainWith:
    def __init__(self, main: CfnResource) -> None:
        self._main = main

    def visit(self, node: IConstruct) -> None:
        main = self._main.cfn_options
        if isinstance(node, CfnResource) and main.deletion_policy not in (None, CfnDeletionPolicy.DELETE):
            node.cfn_options.deletion_policy = main.deletion_policy
            node.cfn_options.update_replace_policy = main.update_replace_policy


def retain_with(main: CfnResource, part: IConstruct) -> None:
    """A retained cluster is useless without its roles and groups.

    This is decided at synth, so that it covers a later `apply_removal_policy` and the policies that grants add.
    """
    Aspects.of(part).add(_RetainWith(main), priority=AspectPriority.DEFAULT)
