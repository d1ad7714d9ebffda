"""Lets a role use the objects that an S3 URI names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from aws_cdk import Aws, Reference, Tokenization
from aws_cdk import aws_iam as iam

from ..props.tokens import is_token

if TYPE_CHECKING:
    from aws_cdk import aws_kms as kms


def in_lower_case(uri: str) -> str:
    """The scheme alone."""
    return re.sub(r"^(?i:s3[na]?|file):", lambda scheme: scheme[0].lower(), uri)


class GrantedArns(NamedTuple):
    """By their ARNs."""

    objects: str
    keys: list[str]


def allow(grantee: iam.IGrantable, uri: str, actions: Sequence[str], on_its_key: Sequence[str]) -> GrantedArns | None:
    """None for another scheme, or where the whole URI is a token."""
    scheme, _, path = uri.partition("://")
    if scheme not in ("s3", "s3n", "s3a"):
        return None
    objects, keys = f"arn:{Aws.PARTITION}:s3:::{path}", list(_keys_of(path.partition("/")[0]))
    iam.Grant.add_to_principal(grantee=grantee, actions=actions, resource_arns=[objects])
    for key in keys:
        key.grant(grantee, *on_its_key)
    return GrantedArns(objects, [key.key_arn for key in keys])


def _keys_of(bucket_name: str) -> Iterator[kms.IKey]:
    """A bucket of the app can be found from the token for its name."""
    for token in Tokenization.reverse_string(bucket_name).tokens if is_token(bucket_name) else ():
        if isinstance(token, Reference) and (key := getattr(token.target.node.scope, "encryption_key", None)):
            yield key
