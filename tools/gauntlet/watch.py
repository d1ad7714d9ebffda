"""What has happened since some moment: the calls to ECS, Batch and EMR, and a stack's events."""

from gauntlet.blueprints import ESTATE
from gauntlet.readings import Document, every, stack_status
from local_cloud import LocalCloud

CREATES = {"ecs": "CreateCluster", "batch": "CreateComputeEnvironment", "emr": "RunJobFlow"}
TAGGING = frozenset(("TagResource", "UntagResource", "AddTags", "RemoveTags"))


class Watch:
    def __init__(self, cloud: LocalCloud, stack: str = ESTATE) -> None:
        self._cloud, self._stack = cloud, stack
        self._earlier_calls = len(cloud.calls())
        self._stack_id: str | None = None
        self._earlier_events = {event["EventId"] for event in self._all_events()}

    def calls(self) -> list[Document]:
        return self._cloud.calls(self._earlier_calls)

    def writes(self, *, to: str = "") -> list[Document]:
        """Every attempt, refused or not. `to` is an id that its parameters must hold."""
        return [call for call in self.calls() if call["is_write"] and to in str(call["params"])]

    def written(self, *, to: str = "") -> list[str]:
        return [call["operation"] for call in self.writes(to=to)]

    def events(self, status: str = "") -> list[Document]:
        """Those of the stack's resources whose status ends like this."""
        return [
            event
            for event in self._all_events()
            if event["EventId"] not in self._earlier_events
            and event["LogicalResourceId"] != self._stack
            and event["ResourceStatus"].endswith(status)
        ]

    def failures(self) -> dict[str, str]:
        """The reasons, by logical id."""
        return {event["LogicalResourceId"]: event["ResourceStatusReason"] for event in self.events("_FAILED")}

    def _all_events(self) -> list[Document]:
        # A deleted stack answers only to its id.
        if self._stack_id is None and stack_status(self._cloud, self._stack):
            (self._stack_id,) = every(
                self._cloud, "cloudformation", "describe_stacks", "Stacks[].StackId", StackName=self._stack
            )
        if self._stack_id is None:
            return []
        return every(self._cloud, "cloudformation", "describe_stack_events", "StackEvents", StackName=self._stack_id)
