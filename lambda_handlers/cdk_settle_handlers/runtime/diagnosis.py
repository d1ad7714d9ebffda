"""Why a resource failed, where to read more, and what usually fixes it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

_URI_ARN_OR_QUOTED_NAME_PATTERN = re.compile(r"\w+://\S+|\barn:\S+|'[^'\s]*'")
"""Matches URIs, ARNs and quoted names, which users choose and which therefore say nothing about the cause."""
_LOG_URI_PATTERN = re.compile(r"The log is (s3://.+?\.gz), ")


@dataclass(frozen=True)
class FailureDiagnosis:
    """A diagnosis has a failure's cause and fix, but no log text, since more people can read stack events than logs."""

    what: str
    fix: str
    log: str | None = None
    """The S3 URI of the failing program's stderr."""
    when: datetime | None = None

    @property
    def text(self) -> str:
        pointer = self.log and f"The log is {self.log}, and `cdk-settle status --logs` shows its end."
        return " ".join(filter(None, (self.what, pointer, self.fix)))


class SuggestedFix(NamedTuple):
    pattern: str
    """A regular expression that is searched for in AWS's failure reason, ignoring case."""
    fix: str


def suggested_fix(known: Iterable[SuggestedFix], reason: str, otherwise: str = "") -> str:
    words = _URI_ARN_OR_QUOTED_NAME_PATTERN.sub("", reason)
    return next((one.fix for one in known if re.search(one.pattern, words, re.IGNORECASE)), otherwise)


def extract_log_uri(reason: str) -> str | None:
    """The S3 URI of the log that a stack event's reason names, if any."""
    pointer = _LOG_URI_PATTERN.search(reason)
    return pointer[1] if pointer else None
