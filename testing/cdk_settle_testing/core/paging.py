"""Splits the result of a List or Describe operation into pages."""

from typing import Any

from cdk_settle_testing.core.records import JsonDict
from cdk_settle_testing.errors import AwsError

_PAGE_TOKEN_PREFIX = "page-"


def paginated_response(
    field: str, items: list[Any], request: JsonDict, *, error: str, size: int = 100, token: str = "nextToken"
) -> JsonDict:
    """Return one page of a List or Describe operation's result.

    The paging token is an offset, so a list that shrinks between two pages skips entries, as it may on AWS.
    """
    size = request.get("maxResults", size)
    if not 1 <= size <= 100:
        raise AwsError(error, "maxResults must be between 1 and 100.")
    offset = (request.get(token) or f"{_PAGE_TOKEN_PREFIX}0").removeprefix(_PAGE_TOKEN_PREFIX)
    if not offset.isdecimal():
        raise AwsError(error, f"Invalid {token}.")
    end = int(offset) + size
    response: JsonDict = {field: items[int(offset) : end]}
    if end < len(items):
        response[token] = f"{_PAGE_TOKEN_PREFIX}{end}"
    return response
