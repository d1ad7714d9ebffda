"""The key types of a checkpoint's journal. Running executions store each key's text, so it must never change."""

from __future__ import annotations

from typing import Self


class JournalKey:
    def __init__(self, text: str) -> None:
        self.text = text

    def of(self, subject: object) -> Self:
        """The key for one subject, such as a resource's id, which takes the place of {} in the text."""
        return type(self)(self.text.format(subject))


class JournalEventKey(JournalKey):
    """This key names an event. The checkpoint saves how often and when the event last happened."""


class JournalTimerKey(JournalKey):
    """This key names a wait. The checkpoint saves when the wait began."""


class UserNoticeKey(JournalKey):
    """Names the topic of a notice for the user. The journal has the first notice on each topic."""


# The keys that several modules use. Any other key is declared in its module.
CREATE_CALL_SENT_EVENT = JournalEventKey("create")
CALL_THROTTLED_EVENT = JournalEventKey("throttled")
WORKLOAD_WAIT_TIMER = JournalTimerKey("running work")
