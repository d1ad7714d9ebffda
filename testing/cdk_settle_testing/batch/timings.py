"""How long the state transitions of Batch resources take."""

from dataclasses import dataclass

from cdk_settle_testing.core.timings import CommonTimings, DurationRange, duration_dataclass_field


@dataclass(frozen=True, kw_only=True)
class BatchTimings(CommonTimings):
    batch_creating: DurationRange = (5, 120)
    batch_updating: DurationRange = (5, 30)
    batch_deleting: DurationRange = (5, 60)
    batch_queue: DurationRange = (2, 10)
    """Creating, updating or deleting a job queue takes this long."""
    batch_queue_link: DurationRange = 15
    """A compute environment counts as attached for this long after a job queue has stopped using it."""
    batch_job_starting: DurationRange = 5
    batch_job_running: DurationRange = 120
    batch_scaling_in: DurationRange = 180
    """Batch terminates idle instances after this long."""
    batch_deleted_retention: float = duration_dataclass_field(600, instant=600, brief=600)
    """A deleted compute environment or job queue can be described for this long."""
