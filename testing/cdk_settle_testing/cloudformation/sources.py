"""Reads the inputs of a stack operation: a template's text from S3, and values from Parameter Store."""

from __future__ import annotations

import json
import re
from typing import Any
from urllib.parse import unquote, urlsplit

import yaml
from botocore.exceptions import ClientError

from cdk_settle_testing.cloudformation.records import Json
from cdk_settle_testing.core.cloud_access import CloudAccess
from cdk_settle_testing.errors import EmulatorUsageError

_S3_BUCKET_HOSTNAME_PATTERN = re.compile(r"(.+)\.s3[.-].*")


def download_template(cloud: CloudAccess, url: str) -> str:
    parts = urlsplit(url)
    in_host = _S3_BUCKET_HOSTNAME_PATTERN.fullmatch(parts.netloc)
    bucket, _, key = unquote(in_host[1] + parts.path if in_host else parts.path[1:]).partition("/")
    try:
        return str(cloud.client("s3").get_object(Bucket=bucket, Key=key)["Body"].read().decode())
    except ClientError as error:
        raise EmulatorUsageError(f"S3 error: cannot read the template at {url}: {error}") from None


def parse_template(text: str) -> Json:
    """Parse a template in JSON, or in YAML with the long form of intrinsic functions."""
    try:
        # YAML parses a policy's unquoted Version as a date, so convert dates back to strings.
        body: Any = json.loads(text if is_json(text) else json.dumps(yaml.safe_load(text), default=str))
    except (ValueError, yaml.YAMLError) as error:
        raise EmulatorUsageError(f"Template format error: not well-formed: {error}") from None
    if not isinstance(body, dict) or not body.get("Resources"):
        raise EmulatorUsageError("Template format error: At least one Resources member must be defined.")
    return body


def is_json(text: str) -> bool:
    return text.lstrip().startswith("{")


def read_ssm_parameter(cloud: CloudAccess, name: str) -> str:
    try:
        return str(cloud.client("ssm").get_parameter(Name=name)["Parameter"]["Value"])
    except ClientError:
        raise EmulatorUsageError(
            f"Unable to fetch parameters [{name}] from parameter store for this account."
        ) from None
