"""Acknowledges exactly those findings that the library cannot avoid, and none that the app's own code causes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from aws_cdk import Acknowledgment, Aspects, Stack, Stage, Validations
from cdk_nag import AwsSolutionsChecks, WriteNagSuppressionsToCloudFormationAspect
from constructs import IConstruct

from ..emr.cluster import EmrCluster
from ..props.errors import InvalidProps
from ..props.tokens import STRING_TOKEN
from ..synth.validation import Validation
from .reasons import ANY_RESOURCE, REASONS, Reason


def acknowledge_inherent_findings(scope: IConstruct) -> None:
    """Acknowledge, each with its reason, the AwsSolutions findings that cdk-settle's constructs cannot avoid.

    It covers constructs that are added later too. A finding that a prop or a setting would clear is left, and so is
    one that your own grants cause.

    Args:
        scope: The app, stage or stack to cover.
    """
    if not isinstance(scope, Stack | Stage):
        raise InvalidProps(f"acknowledge_inherent_findings got {scope!r}, but needs an App, a Stage or a Stack")
    # A finding's id holds the resource that it is about, as the template has it, which only the end of synth tells.
    scope.node.add_validation(Validation(lambda: _acknowledge(scope)))


def _acknowledge(scope: IConstruct) -> list[str]:
    for owner in scope.node.find_all():
        if reasons := list(_reasons_of(owner)):
            _acknowledge_within(owner, reasons)
    return []


def _reasons_of(owner: IConstruct) -> Iterator[Reason]:
    for cls in type(owner).__mro__:
        if cls.__module__.startswith("cdk_settle."):
            yield from REASONS.get(cls.__name__, ())
    if isinstance(owner, EmrCluster):
        yield from _reasons_for_nodes(owner)


def _reasons_for_nodes(cluster: EmrCluster) -> Iterator[Reason]:
    """The app's own grants are in the same policy, so these match only what the props have caused."""
    policy = "InstanceRole/DefaultPolicy"
    for folder in cluster._log_folders:
        pattern = ".+".join(map(re.escape, STRING_TOKEN.split(folder)))
        yield Reason(policy, rf"IAM5.*:s3:::{pattern}\]", "The nodes name their log files")
    if "amazoncloudwatchagent" in str(cluster._values["applications"]).lower():
        yield Reason(policy, ANY_RESOURCE, "The CloudWatch agent's actions have no resource type")


def _acknowledge_within(owner: IConstruct, reasons: list[Reason]) -> None:
    parts = {one.node.path: one for one in owner.node.find_all()}
    for violation in AwsSolutionsChecks().validate_scope(owner).violations:
        rule = violation.rule_name.removeprefix("AwsSolutions-")
        for path in (str(one.construct_path) for one in violation.violating_resources):
            part = path.removeprefix(f"{owner.node.path}/").removesuffix("/Resource")
            if reason := next((one for one in reasons if one.covers(part, rule)), None):
                Validations.of(parts[path]).acknowledge(Acknowledgment(id=violation.rule_name, reason=reason.text))
                _write_to_the_template(parts[path])


def _write_to_the_template(resource: IConstruct) -> None:
    """For an app with write_suppressions_to_cloud_formation, whose aspect has run by now."""
    for aspect in (aspect for scope in resource.node.scopes for aspect in Aspects.of(scope).all):
        if isinstance(aspect, WriteNagSuppressionsToCloudFormationAspect):
            aspect.visit(resource)
