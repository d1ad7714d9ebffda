"""The types with which constructs describe their cdk-nag rules and acknowledgments, without importing cdk-nag."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from aws_cdk import Stack

from cdk_settle_handlers.model.types import ValuesByName

WILDCARD_RESOURCE_FINDING_PATTERN = r"IAM5\[Resource::\*\]"
SERVICE_LINKED_ROLE_FINDING_PATTERN = r"IAM5.*:role/aws-service-role/[\w.-]+.amazonaws.com\*"
NAG_REASON_NO_RESOURCE_LEVEL_PERMISSIONS = "These actions have no resource type"
NAG_REASON_IDS_UNKNOWN_UNTIL_DEPLOY = (
    "Ids are generated at deploy time, and a replaced resource must still be deletable; writes need our tag"
)
NAG_REASON_WRITES_LIMITED_BY_TAG = "Reads, and writes that need our tag"
DRIFT_CHECK_POLICY_CONSTRUCT_PATH = "Policy"
"""The path of a DriftCheck's IAM policy within that construct."""


class NagSuppression(NamedTuple):
    """The reason why a cdk-nag finding that a construct cannot avoid is acceptable."""

    path_pattern: str
    """A regular expression for the path of the flagged resource within its construct."""
    finding_pattern: str
    """A regular expression for the start of the finding's id."""
    reason: str

    def applies_to(self, path: str, finding: str) -> bool:
        return bool(re.fullmatch(self.path_pattern, path) and re.match(self.finding_pattern, finding))


class NagRule(NamedTuple):
    """An AwsSolutions rule for a native resource type, restated for the custom resource that takes its place."""

    id: str
    is_compliant: Callable[[ValuesByName, Stack], bool]
    """Tests the resource's properties as the template has them, including overrides."""
    finding_message: str
    explanation: str
