"""The JSON protocols of ECS, Batch and EMR, from the server's side."""

import json
import re
from datetime import datetime
from functools import cache
from urllib.parse import parse_qs, unquote, urlsplit

from botocore.exceptions import ParamValidationError
from botocore.model import OperationModel

from cdk_settle_testing.api.clients import service_model, validate
from cdk_settle_testing.api.gateway import STRICT_SERVICES
from cdk_settle_testing.core.records import Doc
from cdk_settle_testing.errors import AwsError


@cache
def operations() -> dict[str, OperationModel]:
    """By X-Amz-Target, or for Batch by method and path."""
    table = {}
    for service in STRICT_SERVICES:
        model = service_model(service)
        prefix = model.metadata.get("targetPrefix")
        for name in model.operation_names:
            operation = model.operation_model(name)
            route = f"{operation.http['method']} {operation.http['requestUri']}"
            table[f"{prefix}.{name}" if prefix else route] = operation
    return table


def json_object(body: bytes) -> Doc:
    try:
        params = json.loads(body or b"{}")
    except ValueError as error:
        raise AwsError("SerializationException", f"The body is not JSON: {error}") from None
    if not isinstance(params, dict):
        raise AwsError("SerializationException", "The body is not a JSON object.")
    return params


def decode(method: str, url: str, target: str | None, body: bytes) -> tuple[OperationModel, Doc]:
    params = json_object(body)
    parts = urlsplit(url)
    path = parts.path
    if tagged := re.fullmatch("/v1/tags/(.+)", path):
        path = "/v1/tags/{resourceArn}"
        params.update(parse_qs(parts.query), resourceArn=unquote(tagged[1]))
    model = operations().get(target or f"{method} {path}")
    if model is None:
        raise AwsError("NotEmulated", f"The test cloud does not serve {target or parts.path}.", 404)
    try:
        validate(params, model)
    except ParamValidationError as error:
        raise AwsError("ValidationException", str(error)) from None
    return model, params


def encode(value: object) -> bytes:
    return json.dumps(value, default=datetime.timestamp).encode()
