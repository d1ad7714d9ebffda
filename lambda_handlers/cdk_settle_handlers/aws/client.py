"""AWS clients that never repeat a call which may have taken effect."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from botocore import xform_name
from botocore.config import Config
from botocore.exceptions import ClientError

from .repeating import repeating

T = TypeVar("T")

# The SDK's retries would send RunJobFlow again after a read timeout, and it has no idempotency token.
_CONFIG = Config(retries={"total_max_attempts": 1}, connect_timeout=5, read_timeout=20, user_agent_extra="cdk-settle")
DENIED = r"^(AccessDenied|UnauthorizedOperation)"
_THROTTLING = {"Throttling", "ThrottlingException", "TooManyRequestsException", "RequestLimitExceeded"}


_ENDING = ("cancel_", "delete_", "deregister_", "stop_", "terminate_")
_OF_THE_PROVIDER = ("delete_role", "stop_execution")
"""These end only what the provider made for its own work: a restored role, and a waiter."""


class UndecidedWrite(Exception):
    """A kind tried to end something that the runtime has not allowed it to."""


def code_of(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def message_of(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Message", "")


def status_of(error: ClientError) -> int:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


def describe_error(error: Exception) -> str:
    if isinstance(error, ClientError):
        return f"{error.operation_name} failed with {code_of(error)}: {message_of(error).rstrip('.')}"
    return f"{type(error).__name__}: {error}"


def matches(error: BaseException, pattern: str) -> bool:
    """Whether this is an AWS error whose "Code: message" has the pattern. Batch and EMR only differ by message."""
    return isinstance(error, ClientError) and bool(re.search(pattern, f"{code_of(error)}: {message_of(error)}"))


def is_throttled(error: BaseException) -> bool:
    return isinstance(error, ClientError) and (code_of(error) in _THROTTLING or status_of(error) == 429)


@contextmanager
def ignoring(pattern: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if not matches(error, pattern):
            raise


class _Client:
    """A client whose calls are sent again when throttled, the one error that proves nothing happened."""

    def __init__(
        self, client: Any, sleep: Callable[[float], None], gives_way: Callable[[], bool], permitted: set[str]
    ) -> None:
        self._client, self._sleep, self._gives_way, self._permitted = client, sleep, gives_way, permitted
        self._under_way: set[str] = set()

    def __getattr__(self, operation: str) -> Callable[..., Any]:
        return partial(self._call, operation)

    def _call(self, operation: str, /, **params: Any) -> Any:
        if operation.startswith(_ENDING) and operation not in (*self._permitted, *_OF_THE_PROVIDER):
            raise UndecidedWrite(f"{operation} is not among the calls of a loss that was allowed")
        call = partial(getattr(self._client, operation), **params)
        if operation in self._under_way or not self._gives_way():
            return repeating(call, self._sleep, attempts=3, delay=partial(random.uniform, 0), on=is_throttled)
        response = call()
        self._under_way.add(operation)
        return response


class Aws:
    """Makes each client on first use, which keeps cold starts short."""

    def __init__(self, session: Any, sleep: Callable[[float], None] = time.sleep) -> None:
        self._session, self._sleep = session, sleep
        self._gives_way: Callable[[], bool] = lambda: False
        self._sdk_clients: dict[str, Any] = {}
        self._clients: dict[str, _Client] = {}
        self._permitted: set[str] = set()

    @contextmanager
    def permitting(self, operations: Iterable[str]) -> Iterator[None]:
        """Calls that end something are refused anywhere else, so that none goes round the runtime's decision."""
        self._permitted.update(map(xform_name, operations))
        try:
            yield
        finally:
            self._permitted.clear()

    def giving_way(self, when: Callable[[], bool]) -> Aws:
        """For one step, which can wait for its turn at no cost, and so does not compete for an exhausted limit.

        It still retries within a run of calls to one operation, such as the pages of a listing.
        """
        view = Aws(self._session, self._sleep)
        view._gives_way, view._sdk_clients = when, self._sdk_clients
        return view

    def client(self, service: str) -> Any:
        if service not in self._sdk_clients:
            self._sdk_clients[service] = self._session.client(service, config=_CONFIG)
        if service not in self._clients:
            self._clients[service] = _Client(self._sdk_clients[service], self._sleep, self._gives_way, self._permitted)
        return self._clients[service]


def every(call: Callable[..., Any], key: str, token: str = "nextToken", /, **params: Any) -> Iterator[Any]:
    """The items of every page."""
    while True:
        page = call(**params)
        yield from page.get(key, [])
        if not page.get(token):
            return
        params[token] = page[token]


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def given(**params: Any) -> Any:
    """The parameters that have a value. AWS rejects None, and often an empty list or map."""
    return {name: value for name, value in params.items() if value not in (None, [], {})}
