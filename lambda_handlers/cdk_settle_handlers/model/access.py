"""What a role may do to named resources, in the few sorts that a resource's own logs and files take."""

from __future__ import annotations

from enum import StrEnum

ARN_SEPARATOR = "|"
"""Between the ARNs in one attribute."""


class Access(StrEnum):
    """Each is the name of an attribute and of a property, so these are frozen."""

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
