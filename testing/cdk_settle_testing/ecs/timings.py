"""How long the state transitions of ECS resources take."""

from dataclasses import dataclass

from cdk_settle_testing.core.timings import CommonTimings, Span, seconds


@dataclass(frozen=True, kw_only=True)
class EcsTimings(CommonTimings):
    ecs_provisioning: Span = (1, 20)
    ecs_attachments: Span = (1, 20)
    ecs_deprovisioning: Span = (1, 20)
    ecs_service_draining: Span = (10, 40)
    ecs_task_starting: Span = (5, 30)
    ecs_task_stopping: Span = (5, 30)
    ecs_tombstone: float = seconds(3600, instant=3600, brief=3600)
    """A deleted ECS resource can be described for this long."""
