"""Narrows the search for a second resource with the markers of one that a stack holds."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from botocore.exceptions import ClientError
from botocore.exceptions import ConnectionError as CannotConnect

from ..aws.client import chunks, paginate
from ..aws.errors import DENIED, matches
from ..model.markers import STACK
from ..runtime.capabilities import SearchesByTags
from ..runtime.live import Live
from ..runtime.manager import AnyManager
from .account import Account

_VALUES_IN_A_FILTER = 20


class _NoIndex(Exception):
    """The caller may not use the Resource Groups Tagging API, or has no route to it."""


def possible_duplicates(
    account: Account, reader: AnyManager, held: Collection[str], stack_ids: Collection[str]
) -> list[Live]:
    """The tag index only says where to look. Each resource is then described by its own service."""

    def tagged(resource_type: str) -> list[str]:
        client = account.aws.client("resourcegroupstaggingapi")
        query = {"ResourceTypeFilters": [resource_type], "ResourcesPerPage": 100}
        try:
            return [
                one["ResourceARN"]
                for ids in chunks(sorted(stack_ids), _VALUES_IN_A_FILTER)
                for one in paginate(client, "get_resources", TagFilters=[{"Key": STACK, "Values": list(ids)}], **query)
            ]
        except (ClientError, CannotConnect) as error:
            if isinstance(error, ClientError) and not matches(error, DENIED):
                raise
            raise _NoIndex from error

    if isinstance(reader, SearchesByTags):
        with suppress(_NoIndex):
            return list(reader.possible_duplicates(held, tagged))
    return list(reader.search())
