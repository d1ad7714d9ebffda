"""How long the state transitions of EMR resources take."""

from dataclasses import dataclass

from cdk_settle_testing.core.timings import CommonTimings, DurationRange, duration_dataclass_field


@dataclass(frozen=True, kw_only=True)
class EmrTimings(CommonTimings):
    listing_lag: float = duration_dataclass_field(20, brief=0)
    """ListClusters does not show a new cluster for this long."""
    emr_node_lag: float = duration_dataclass_field(90, brief=0)
    """A cluster that is STARTING has no EC2 instances for this long."""
    emr_starting: DurationRange = duration_dataclass_field((240, 1020), brief=0.5)  # noqa: RUF009
    emr_bootstrapping: DurationRange = duration_dataclass_field((60, 180), brief=0.5)  # noqa: RUF009
    emr_step: DurationRange = (30, 120)
    emr_resizing: DurationRange = (60, 300)
    """Resizing an instance group or fleet takes this long, and so does provisioning a new one."""
    emr_reconfiguring: DurationRange = (60, 180)
    emr_scaling_policy: DurationRange = (5, 90)
    """Attaching or detaching an automatic scaling policy takes this long."""
    emr_terminating: DurationRange = (60, 240)
