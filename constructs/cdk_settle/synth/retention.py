"""Makes the parts of a construct share the fate of its main resource."""

from __future__ import annotations

from collections.abc import Iterable

from aws_cdk import CfnDeletionPolicy, CfnResource, ICfnResourceOptions
from constructs import IConstruct

from cdk_settle_handlers.model.resource import RETAINED_KEY


def retain_with(main: ICfnResourceOptions, parts: Iterable[IConstruct]) -> None:
    """A retained cluster is useless without its roles and groups.

    Call at the end of synth, so that it covers a policy that an aspect sets, and the IAM policies that grants add.
    """
    if main.deletion_policy not in (None, CfnDeletionPolicy.DELETE):
        for node in (node for part in parts for node in part.node.find_all() if isinstance(node, CfnResource)):
            node.cfn_options.deletion_policy = main.deletion_policy
            node.cfn_options.update_replace_policy = main.update_replace_policy


def note_retention(resource: CfnResource, options: ICfnResourceOptions) -> None:
    """Tell the provider that the resource outlasts its removal or its replacement, so that it refuses neither."""
    policies = {"DeletionPolicy": options.deletion_policy, "UpdateReplacePolicy": options.update_replace_policy}
    if retaining := [name for name, policy in policies.items() if policy not in (None, CfnDeletionPolicy.DELETE)]:
        resource.add_metadata(RETAINED_KEY, retaining)
