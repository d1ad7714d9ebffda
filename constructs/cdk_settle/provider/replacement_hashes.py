"""Makes `cdk diff` show a replacement, although CloudFormation treats every change of a custom resource as an update.

The hashes are in the template's own Metadata section. A property would send each resource an Update on an upgrade, and
`cdk diff` hides a resource's Metadata whenever it uses a change set, as it does by default.
"""

from __future__ import annotations

from collections.abc import Mapping

from aws_cdk import Stack

from .managed_resource import CustomResourceConstructProtocol

REPLACEMENT_HASH_METADATA_KEY_PREFIX = "ReplacedIfThisChanges:"


def write_create_only_property_hashes_to_metadata(
    stack: Stack, resources_by_logical_id: Mapping[str, CustomResourceConstructProtocol]
) -> None:
    options = stack.template_options
    # An earlier synth of the same app may have written hashes already.
    others = {
        k: v for k, v in (options.metadata or {}).items() if not k.startswith(REPLACEMENT_HASH_METADATA_KEY_PREFIX)
    }
    hashes = {
        REPLACEMENT_HASH_METADATA_KEY_PREFIX + id: one._hash_that_changes_on_replacement
        for id, one in resources_by_logical_id.items()
    }
    options.metadata = others | dict(sorted(hashes.items()))
