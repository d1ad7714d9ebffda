"""S3: `aws:kms` without a key means the key that AWS manages. The cdk command uploads its assets that way."""

from collections.abc import Callable
from typing import Any

from ministack.services import s3

from local_cloud.server.patching import wrap


def install() -> None:
    wrap(s3, "_resolve_sse_write_headers", _default_to_the_managed_key)


def _default_to_the_managed_key(original: Callable[..., Any], headers: dict[str, str], bucket: str) -> Any:
    return original({"x-amz-server-side-encryption-aws-kms-key-id": "alias/aws/s3"} | headers, bucket)
