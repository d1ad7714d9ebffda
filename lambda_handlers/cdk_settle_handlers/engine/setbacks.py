"""Sorts what a step raised into "try later" and "failed"."""

from __future__ import annotations

import random
import traceback

from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as CannotConnect

from .aws import describe_error, is_throttled, matches, status_of
from .kind import Kind, Passing
from .outcomes import Failed, Refused, TryLater, Wait

OUTAGE_SECONDS = 300
# A policy that was attached a moment ago can still deny.
_POLICY_LAG = Passing(
    r"^(AccessDenied|UnauthorizedOperation)",
    60,
    "Check for a service control policy or permissions boundary that denies it.",
)


def classify(kind: Kind, error: Exception) -> Wait | Failed:
    run = kind.run
    if isinstance(error, Refused):
        return Failed(str(error))
    if isinstance(error, TryLater):
        return Wait(str(error))
    text = describe_error(error)
    if is_throttled(error):
        run.record("throttled")
        longest = min(2 ** min(run.count("throttled"), 5) + kind.poll_seconds, 30)
        return Wait(text, random.randint(longest // 2 + 1, longest), blind=True)
    if isinstance(error, HTTPClientError | CannotConnect) or (
        isinstance(error, ClientError) and status_of(error) >= 500
    ):
        # The call may have taken effect. Look again only when it would show.
        run.memo.unsure = True
        if run.patient_with("outage", OUTAGE_SECONDS):
            return Wait(text, kind.read_lag, blind=True)
        return Failed(f"{text}. AWS kept failing for {OUTAGE_SECONDS // 60} minutes; try again later.")
    for passing in (*kind.passing, _POLICY_LAG):
        if matches(error, passing.pattern):
            if passing.patience is None or run.patient_with(passing.pattern, passing.patience):
                return Wait(text, max(kind.poll_seconds, 3))
            return Failed(f"{text}. {passing.advice}".rstrip())
    if isinstance(error, ClientError | BotoCoreError):
        return Failed(f"{text}. Correct what that names, then try again.")
    run.memo.unsure = True
    place = traceback.extract_tb(error.__traceback__)[-1]
    return Failed(f"{text} (in {place.name}, line {place.lineno}). This is a fault in cdk-settle: please report it.")
