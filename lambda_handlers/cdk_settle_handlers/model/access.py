"""The types of access that a resource's IAM role needs for the resource's logs and scripts."""

from __future__ import annotations

from enum import StrEnum

ARN_SEPARATOR = "|"
"""Separates the ARNs within one Fn::GetAtt attribute."""


class Access(StrEnum):
    """Each value is the name of a custom resource attribute and property, so it must never change."""

    READ = "Read"
    WRITE = "Write"
    KEYS = "Keys"
    LOG_GROUPS = "LogGroups"


ACTIONS = {
    Access.READ: ["s3:GetObject"],
    Access.WRITE: ["s3:PutObject"],
    Access.KEYS: ["kms:Decrypt", "kms:GenerateDataKey"],
    Access.LOG_GROUPS: [
        f"logs:{name}" for name in ("CreateLogGroup", "CreateLogStream", "DescribeLogStreams", "PutLogEvents")
    ],
}
