"""How long the state transitions of Batch resources take."""

from dataclasses import dataclass

from cdk_settle_testing.core.timings import CommonTimings, Span, seconds


@dataclass(frozen=True, kw_only=True)
class BatchTimings(CommonTimings):
    batch_creating: Span = (5, 120)
    batch_updating: Span = (5, 30)
    batch_deleting: Span = (5, 60)
    batch_queue: Span = (2, 10)
    """Creating, updating or deleting a job queue takes this long."""
    batch_queue_link: Span = 15
    """A compute environment counts as attached for this long after a job queue has stopped using it."""
    batch_job_starting: Span = 5
    batch_job_running: Span = 120
    batch_scaling_in: Span = 180
    """Batch terminates idle instances after this long."""
    batch_tombstone: float = seconds(600, instant=600, brief=600)
    """A deleted compute environment or job queue can be described for this long."""
