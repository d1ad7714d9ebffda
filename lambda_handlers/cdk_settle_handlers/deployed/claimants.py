"""Narrows the search for a second resource with the markers of one that a stack holds."""

from __future__ import annotations

from collections.abc import Collection

from botocore.exceptions import ClientError
from botocore.exceptions import ConnectionError as CannotConnect

from ..aws.client import DENIED, chunks, every, matches
from ..model.markers import STACK
from ..runtime.live import Live
from ..runtime.manager import AnyManager
from .account import Account

_VALUES_IN_A_FILTER = 20


class _NoIndex(Exception):
    """The caller may not use the Resource Groups Tagging API, or has no route to it."""


def suspects(account: Account, reader: AnyManager, held: Collection[str], stack_ids: Collection[str]) -> list[Live]:
    """The tag index only says where to look. Each resource is then described by its own service."""

    def tagged(resource_type: str) -> list[str]:
        get_resources = account.aws.client("resourcegroupstaggingapi").get_resources
        query = {"ResourceTypeFilters": [resource_type], "ResourcesPerPage": 100}
        try:
            return [
                one["ResourceARN"]
                for ids in chunks(sorted(stack_ids), _VALUES_IN_A_FILTER)
                for one in every(
                    get_resources,
                    "ResourceTagMappingList",
                    "PaginationToken",
                    TagFilters=[{"Key": STACK, "Values": list(ids)}],
                    **query,
                )
            ]
        except (ClientError, CannotConnect) as error:
            if isinstance(error, ClientError) and not matches(error, DENIED):
                raise
            raise _NoIndex from error

    try:
        return list(reader.suspects(held, tagged))
    except _NoIndex:
        return list(reader.search())
