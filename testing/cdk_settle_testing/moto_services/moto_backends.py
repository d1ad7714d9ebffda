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

from cdk_settle_testing.api.clients import new_botocore_client
from cdk_settle_testing.core.account import partition_of_region
from cdk_settle_testing.core.environment import dummy_aws_environment
from cdk_settle_testing.core.records import JsonDict, deep_copy
from cdk_settle_testing.errors import AwsError

# Maps each moto service in use to its backends by account, and to its global state, such as S3's bucket names.
_SavedMotoBackends = dict[Any, tuple[JsonDict, JsonDict]]
_moto_state_lock = threading.RLock()


class MotoBackends:
    """One cloud's moto state. moto is imported on first use, and nothing stays patched between calls.

    moto keeps its backends in global variables. This class swaps them in for each call, so that clouds share no state.
    """

    def __init__(self, region: str, account: str) -> None:
        self.region = region
        self.account = account
        self._state: _SavedMotoBackends = {}
        self._is_installed = False
        self._ec2_cache: dict[str, JsonDict] = {}

    def call(self, service: str, operation: str, params: JsonDict) -> JsonDict:
        with _moto_state_lock:
            if service == "ec2" and operation.startswith("Describe"):
                # Cache EC2's descriptions, because moto's EC2 is slow and handlers repeat the same calls.
                key = repr((operation, params))
                if key not in self._ec2_cache:
                    self._ec2_cache[key] = self._call_uncached(service, operation, params)
                answer: JsonDict = deep_copy(self._ec2_cache[key])
                return answer
            # Clear the EC2 cache, because any service except IAM may create network interfaces or instances.
            if service != "iam":
                self.clear_ec2_cache()
            return self._call_uncached(service, operation, params)

    def handle_http_request(self, request: AWSPreparedRequest) -> tuple[int, dict[str, Any], bytes]:
        with self.as_active_moto_backends():
            self.clear_ec2_cache()
            status, headers, body = _send_request_to_moto(request, self.account)
        content = body.read() if hasattr(body, "read") else body or b""
        return status, dict(headers), content.encode() if isinstance(content, str) else content

    def clear_ec2_cache(self) -> None:
        self._ec2_cache = {}

    def _call_uncached(self, service: str, operation: str, params: JsonDict) -> JsonDict:
        with self.as_active_moto_backends():
            client = _boto_client_for_moto(service, self.region, self.account)
            try:
                response: JsonDict = getattr(client, xform_name(operation))(**deep_copy(params))
            except ClientError as error:
                status = error.response["ResponseMetadata"]["HTTPStatusCode"]
                detail = error.response["Error"]
                raise AwsError(detail.get("Code", ""), detail.get("Message", ""), status) from None
        del response["ResponseMetadata"]
        return response

    @contextmanager
    def as_active_moto_backends(self) -> Iterator[None]:
        with _moto_state_lock:
            if self._is_installed:
                yield
                return
            with dummy_aws_environment(), _disable_moto_docker(), _cache_moto_operation_names():
                outer, self._is_installed = _swap_moto_backends(self._state), True
                try:
                    yield
                finally:
                    self._state, self._is_installed = _swap_moto_backends(outer), False

    @contextmanager
    def backend(self, service: str) -> Iterator[Any]:
        with self.as_active_moto_backends():
            backends = getattr(import_module(f"moto.{service}.models"), f"{service}_backends")
            yield backends[self.account][partition_of_region(self.region) if service == "iam" else self.region]

    def close(self) -> None:
        if not self._state:
            return
        from moto.core.model_instances import reset_model_data

        with self.as_active_moto_backends():
            for backends in _moto_backends_in_use():
                if backends.service_name == "s3":
                    for _, _, s3 in backends.iter_backends():
                        _close_s3_object_files(s3)
        # Clear moto's list of every object that it has created, which would keep closed clouds in memory.
        reset_model_data()


def _close_s3_object_files(s3: Any) -> None:
    """Close the temporary file that moto keeps open for each S3 object."""
    for bucket in s3.buckets.values():
        for _, versions in bucket.keys.lists():
            for version in versions:
                if hasattr(version, "dispose"):
                    version.dispose()


def _swap_moto_backends(state: _SavedMotoBackends) -> _SavedMotoBackends:
    in_use = _moto_backends_in_use()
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
def _disable_moto_docker() -> Iterator[None]:
    from moto.core.config import default_user_config

    with patch.dict(default_user_config, {"lambda": {"use_docker": False}}):
        yield


def _cache_moto_operation_names() -> AbstractContextManager[object]:
    """Cache each service's list of operations, which moto would otherwise compute on every call."""
    return patch("moto.core.responses.method_names_from_class", _moto_operation_names)


@cache
def _moto_operation_names(responses: type) -> list[str]:
    from moto.core.utils import method_names_from_class

    return method_names_from_class(responses)


@cache
def _moto_backends_in_use() -> list[Any]:
    from moto.core.base_backend import BackendDict

    in_use: list[Any] = vars(BackendDict)["_instances"]
    return in_use


def _send_request_to_moto(request: Any, account: str) -> tuple[int, Any, Any]:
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
def _boto_client_for_moto(service: str, region: str, account: str) -> Any:
    from moto.core.botocore_stubber import MockRawResponse

    def answer(request: Any, **_: Any) -> AWSResponse:
        # moto cannot derive the partition from IAM's GovCloud host name, so put the Region in the host name.
        request.url = request.url.replace("//iam.us-gov.", f"//iam.{region}.")
        status, headers, body = _send_request_to_moto(request, account)
        raw: Any = MockRawResponse(body)
        return AWSResponse(request.url, status, headers, raw)

    # Use path-style S3 URLs, because moto routes by host name and would mistake a bucket named "logs" for a service.
    config = Config(retries={"total_max_attempts": 1}, s3={"addressing_style": "path"})
    client = new_botocore_client(service, region, config)
    client.meta.events.register("before-send", answer)
    return client
