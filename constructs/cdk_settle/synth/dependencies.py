"""Orders resources at the end of synth, when it is too late for `node.add_dependency`."""

from __future__ import annotations

from aws_cdk import CfnResource


def add_late_dependency(dependant: CfnResource | None, needed: CfnResource | None) -> None:
    if dependant and needed:
        # Newer versions of CDK deprecate the older name.
        getattr(dependant, "add_resource_dependency", dependant.add_dependency)(needed)
