"""Adds DependsOn entries late in synth, after CDK has already applied `node.add_dependency`."""

from __future__ import annotations

from aws_cdk import CfnResource


def add_cfn_depends_on(dependant: CfnResource | None, needed: CfnResource | None) -> None:
    if dependant and needed:
        # Newer versions of CDK deprecate add_dependency in favour of add_resource_dependency.
        getattr(dependant, "add_resource_dependency", dependant.add_dependency)(needed)
