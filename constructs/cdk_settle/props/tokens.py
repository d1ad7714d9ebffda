"""Tells deploy-time values from those that can be checked at synth."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aws_cdk import Token

from cdk_settle_handlers.model.unknown import UNKNOWN

STRING_TOKEN = re.compile(r"\$\{Token\[[^]]*]}")
SECURE_REFERENCE = re.compile(r"\{\{resolve:(secretsmanager|ssm-secure):")


def is_token(value: Any) -> bool:
    # Asking CDK is a round trip to Node, so values that cannot be an encoded token are ruled out first.
    if isinstance(value, str):
        # A list token is a list of one such string, which CDK recognises only inside its list.
        return "{Token[" in value and Token.is_unresolved([value] if value.startswith("#{") else value)
    if isinstance(value, int | float):
        return value < -1e100 and Token.is_unresolved(value)
    return hasattr(value, "resolve") and not isinstance(value, Path) and Token.is_unresolved(value)


def with_unknown_tokens(value: Any) -> Any:
    """The value with UNKNOWN for every token, intrinsic function and dynamic reference in it."""
    if is_intrinsic(value):
        return UNKNOWN
    if isinstance(value, Mapping):
        return {
            f"token {n}" if is_token(key) else key: with_unknown_tokens(item)
            for n, (key, item) in enumerate(value.items())
        }
    if isinstance(value, list | tuple):
        return [with_unknown_tokens(item) for item in value]
    return UNKNOWN if is_token(value) or (isinstance(value, str) and "{{resolve:" in value) else value


def is_intrinsic(value: Any) -> bool:
    """Whether a resolved value is one of CloudFormation's functions, which is what a token becomes."""
    return isinstance(value, Mapping) and len(value) == 1 and bool(re.fullmatch("Ref|Fn::.+", str(next(iter(value)))))


def as_text(value: Any) -> str:
    """An override may be a string, a token of any shape, or an intrinsic function written out."""
    return value if isinstance(value, str) else Token.as_string(value)
