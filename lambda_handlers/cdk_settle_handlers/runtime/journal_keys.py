"""The types of the keys under which a checkpoint records events. The keys are stored, so they must never change."""

from __future__ import annotations

from typing import Self


class JournalKey:
    def __init__(self, text: str) -> None:
        self.text = text

    def of(self, subject: object) -> Self:
        """Return a copy of this key with {} replaced by `subject`, such as a resource's id."""
        return type(self)(self.text.format(subject))


class JournalEventKey(JournalKey):
    """This key names an event. The checkpoint saves how often and when the event last happened."""


class JournalTimerKey(JournalKey):
    """This key names a wait. The checkpoint saves when the wait began."""


class UserNoticeKey(JournalKey):
    """This key names the topic of a message for the user. Only the first message on each topic is kept."""


# The keys that several modules use. Any other key is declared in its module.
CREATE_CALL_SENT_EVENT = JournalEventKey("create")
CALL_THROTTLED_EVENT = JournalEventKey("throttled")
WORKLOAD_WAIT_TIMER = JournalTimerKey("running work")
