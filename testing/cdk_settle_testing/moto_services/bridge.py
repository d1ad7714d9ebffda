"""Calls moto in process, for every service that the test cloud does not emulate itself."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from importlib import import_module
from typing import Any
from unittest.mock import patch

from botocore import xform_name
from botocore.awsrequest import AWSPreparedRequest, AWSResponse
from botocore.config import Config
from botocore.exceptions import ClientError

from cdk_settle_testing.api.clients import new_client
from cdk_settle_testing.core.account import partition_of
from cdk_settle_testing.core.environment import own_environment
from cdk_settle_testing.core.records import Doc, clone
from cdk_settle_testing.errors import AwsError

# Each moto service in use maps to its backends by account, and to its own attributes, such as S3's bucket names.
_State = dict[Any, tuple[Doc, Doc]]
_one_at_a_time = threading.RLock()


class Moto:
    """One cloud's moto state. moto is imported on first use, and nothing stays patched between calls.

    moto keeps its backends in global variables. This class swaps them in for each call, so that clouds share no state.
    """

    def __init__(self, region: str, account: str) -> None:
        self.region = region
        self.account = account
        self._state: _State = {}
        self._is_installed = False
        self._described: dict[str, Doc] = {}

    def call(self, service: str, operation: str, params: Doc) -> Doc:
        with _one_at_a_time:
            if service == "ec2" and operation.startswith("Describe"):
                # Cache EC2's descriptions, because moto's EC2 is slow and handlers repeat the same calls.
                key = repr((operation, params))
                if key not in self._described:
                    self._described[key] = self._call(service, operation, params)
                answer: Doc = clone(self._described[key])
                return answer
            if service != "iam":  # Any service except IAM may create network interfaces or instances.
                self.ec2_may_change()
            return self._call(service, operation, params)

    def forward(self, request: AWSPreparedRequest) -> tuple[int, dict[str, Any], bytes]:
        with self.installed():
            self.ec2_may_change()
            status, headers, body = _answer(request, self.account)
        content = body.read() if hasattr(body, "read") else body or b""
        return status, dict(headers), content.encode() if isinstance(content, str) else content

    def ec2_may_change(self) -> None:
        self._described = {}

    def _call(self, service: str, operation: str, params: Doc) -> Doc:
        with self.installed():
            client = _client(service, self.region, self.account)
            try:
                response: Doc = getattr(client, xform_name(operation))(**clone(params))
            except ClientError as error:
                status = error.response["ResponseMetadata"]["HTTPStatusCode"]
                detail = error.response["Error"]
                raise AwsError(detail.get("Code", ""), detail.get("Message", ""), status) from None
        del response["ResponseMetadata"]
        return response

    @contextmanager
    def installed(self) -> Iterator[None]:
        with _one_at_a_time:
            if self._is_installed:
                yield
                return
            with own_environment(), _without_docker(), _remembering_operations():
                outer, self._is_installed = _swap(self._state), True
                try:
                    yield
                finally:
                    self._state, self._is_installed = _swap(outer), False

    @contextmanager
    def backend(self, service: str) -> Iterator[Any]:
        with self.installed():
            backends = getattr(import_module(f"moto.{service}.models"), f"{service}_backends")
            yield backends[self.account][partition_of(self.region) if service == "iam" else self.region]

    def close(self) -> None:
        if not self._state:
            return
        from moto.core.model_instances import reset_model_data

        with self.installed():
            for backends in _backends_in_use():
                if backends.service_name == "s3":
                    for _, _, s3 in backends.iter_backends():
                        _close_objects(s3)
        # Clear moto's list of every object that it has created, which would keep closed clouds in memory.
        reset_model_data()


def _close_objects(s3: Any) -> None:
    """Close the temporary file that moto keeps open for each S3 object."""
    for bucket in s3.buckets.values():
        for _, versions in bucket.keys.lists():
            for version in versions:
                if hasattr(version, "dispose"):
                    version.dispose()


def _swap(state: _State) -> _State:
    in_use = _backends_in_use()
    previous = {backends: (dict(backends.items()), dict(vars(backends))) for backends in in_use}
    for backends in in_use:
        backends.clear()
        vars(backends).update({name: {} for name, value in vars(backends).items() if isinstance(value, dict)})
    in_use[:] = state
    for backends, (accounts, attributes) in state.items():
        vars(backends).update(attributes)
        backends.update(accounts)
    return previous


@contextmanager
def _without_docker() -> Iterator[None]:
    from moto.core.config import default_user_config

    with patch.dict(default_user_config, {"lambda": {"use_docker": False}}):
        yield


def _remembering_operations() -> AbstractContextManager[object]:
    """Cache each service's list of operations, which moto would otherwise compute on every call."""
    return patch("moto.core.responses.method_names_from_class", _operations_of)


@cache
def _operations_of(responses: type) -> list[str]:
    from moto.core.utils import method_names_from_class

    return method_names_from_class(responses)


@cache
def _backends_in_use() -> list[Any]:
    from moto.core.base_backend import BackendDict

    in_use: list[Any] = vars(BackendDict)["_instances"]
    return in_use


def _answer(request: Any, account: str) -> tuple[int, Any, Any]:
    from moto.core.botocore_stubber import BotocoreStubber

    request.headers["x-moto-account-id"] = account
    try:
        # moto routes each request through its default account's backend, which is slow to create for every cloud.
        with patch("moto.core.DEFAULT_ACCOUNT_ID", account):
            reply = BotocoreStubber().process_request(request)
    except NotImplementedError as error:
        raise AwsError("NotEmulated", f"moto does not serve this: {error}") from None
    if reply is None:
        # Raise an error, because botocore would send the request over the network if no response were returned.
        raise AwsError("NotEmulated", f"moto does not serve {request.url}.")
    return reply


@cache
def _client(service: str, region: str, account: str) -> Any:
    from moto.core.botocore_stubber import MockRawResponse

    def answer(request: Any, **_: Any) -> AWSResponse:
        # moto cannot derive the partition from IAM's GovCloud host name, so put the Region in the host name.
        request.url = request.url.replace("//iam.us-gov.", f"//iam.{region}.")
        status, headers, body = _answer(request, account)
        raw: Any = MockRawResponse(body)
        return AWSResponse(request.url, status, headers, raw)

    # Use path-style S3 URLs, because moto routes by host name and would mistake a bucket named "logs" for a service.
    config = Config(retries={"total_max_attempts": 1}, s3={"addressing_style": "path"})
    client = new_client(service, region, config)
    client.meta.events.register("before-send", answer)
    return client
