"""Turns an error that a step raised into a retry or a failure."""

from __future__ import annotations

import re
import traceback

import botocore
from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError

from ..aws.errors import DENIED, describe_error, is_outage, is_throttled, matches
from ..aws.retries import OutOfTime
from . import pacing
from .checkpoint import Stage
from .diagnosis import suggested_fix
from .errors import Retryable, TerminalError, TryLater
from .journal_keys import TimerKey
from .manager import AnyManager
from .outcomes import Failed, NotBefore, Pending, Wait

OUTAGE_SECONDS = 300
# A policy that was attached a moment ago can still deny.
_POLICY_LAG = Retryable(
    DENIED,
    60,
    "Check for a service control policy or permissions boundary that denies it.",
)
# With these codes only the message tells a temporary error from a lasting one, and AWS documents no messages.
_GENERIC_ERROR_CODES = r"^(Client|Validation|InvalidRequest|InvalidParameter)Exception"
REFUSAL_SECONDS = 300

OUTAGE_TIMER = TimerKey("outage")
REFUSAL_TIMER = TimerKey("refused")


def classify(manager: AnyManager, error: Exception) -> Pending | Failed:
    run = manager.run
    if isinstance(error, TerminalError):
        return Failed(str(error))
    if isinstance(error, TryLater):
        return Wait(str(error))
    if isinstance(error, OutOfTime):
        return NotBefore("AWS answers slowly", 1, observed_nothing=True)
    if isinstance(error, ParamValidationError):
        # botocore's report may end with a long list of all valid members, which is cut.
        reports = re.sub(r", must be one of: .*", "", error.kwargs["report"]).splitlines()
        return Failed(
            f"botocore {botocore.__version__} refused to send a request: {'; '.join(reports)}. Check the spelling and "
            "the type. If AWS added the member lately, leave it out until Lambda's runtime has a newer botocore."
        )
    text = describe_error(error)
    if isinstance(error, ClientError) and is_throttled(error):
        return NotBefore(text, pacing.delay_after_throttling(manager, error.operation_name), observed_nothing=True)
    if is_outage(error):
        # The call may have taken effect, so the next step waits until that would show.
        run.checkpoint.faults.may_have_written = True
        # A request that has run for hours does not fail over an outage of some minutes.
        is_long_work = run.checkpoint.stage is Stage.AWAIT_WORK or run.checkpoint.long_running.answered
        if is_long_work or run.has_waited_less_than(OUTAGE_TIMER, OUTAGE_SECONDS):
            return NotBefore(text, manager.read_lag, observed_nothing=True)
        return Failed(f"{text}. AWS kept failing for {OUTAGE_SECONDS // 60} minutes; try again later.")
    for retryable in (*manager.retryable, _POLICY_LAG):
        if matches(error, retryable.pattern):
            if retryable.window is None or run.has_waited_less_than(TimerKey(retryable.pattern), retryable.window):
                return Wait(text, max(manager.poll_seconds, 3))
            return Failed(f"{text}. {retryable.advice}".rstrip())
    if (
        matches(error, _GENERIC_ERROR_CODES)
        and _must_succeed(manager)
        and run.has_waited_less_than(REFUSAL_TIMER, REFUSAL_SECONDS)
    ):
        return Wait(text, max(manager.poll_seconds, 10))
    if isinstance(error, ClientError | BotoCoreError):
        fixes = manager.suggested_fixes if matches(error, _GENERIC_ERROR_CODES) else ()
        return Failed(f"{text}. {suggested_fix(fixes, text, 'Correct what that names, then try again.')}")
    run.checkpoint.faults.may_have_written = True
    place = traceback.extract_tb(error.__traceback__)[-1]
    return Failed(f"{text} (in {place.name}, line {place.lineno}). This is a fault in cdk-settle: please report it.")


def _must_succeed(manager: AnyManager) -> bool:
    """Whether this is a rollback or a delete, whose failure would leave the stack unusable or leak a resource."""
    return manager.run.rolling_back or manager.run.checkpoint.stage in (Stage.DELETE, Stage.UNDO)
