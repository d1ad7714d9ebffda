"""Searches for resources that have the same marker tags as a resource in a stack."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from botocore.exceptions import ClientError
from botocore.exceptions import ConnectionError as CannotConnect

from ..aws.client import chunks, paginate
from ..aws.errors import ACCESS_DENIED_PATTERN, aws_error_matches
from ..model.markers import STACK_ID_TAG
from ..runtime.capabilities import SearchesByTags
from ..runtime.live import LiveResource
from ..runtime.manager import AnyResourceManager
from .account import Account

_MAX_VALUES_PER_TAG_FILTER = 20


class _TaggingApiUnavailable(Exception):
    """The caller is denied the Resource Groups Tagging API, or cannot connect to it."""


def find_possible_duplicate_resources(
    account: Account, reader: AnyResourceManager, physical_ids: Collection[str], stack_ids: Collection[str]
) -> list[LiveResource]:
    """Use the Tagging API to find candidates if possible. Each candidate is then described by its own service."""

    def arns_with_stack_tag(resource_type: str) -> list[str]:
        client = account.aws.client("resourcegroupstaggingapi")
        query = {"ResourceTypeFilters": [resource_type], "ResourcesPerPage": 100}
        try:
            return [
                one["ResourceARN"]
                for ids in chunks(sorted(stack_ids), _MAX_VALUES_PER_TAG_FILTER)
                for one in paginate(
                    client, "get_resources", TagFilters=[{"Key": STACK_ID_TAG, "Values": list(ids)}], **query
                )
            ]
        except (ClientError, CannotConnect) as error:
            if isinstance(error, ClientError) and not aws_error_matches(error, ACCESS_DENIED_PATTERN):
                raise
            raise _TaggingApiUnavailable from error

    if isinstance(reader, SearchesByTags):
        with suppress(_TaggingApiUnavailable):
            return list(reader.find_candidates_with_same_marker_tags(physical_ids, arns_with_stack_tag))
    return list(reader.search())
