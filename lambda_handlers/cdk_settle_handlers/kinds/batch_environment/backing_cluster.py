"""Reads and tags the ECS cluster that Batch creates for a compute environment. Cost reports use that cluster's tags."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...model.changes import FieldChange, compare_tags, tags_to_write_and_remove
from ...runtime.journal_keys import CREATE_CALL_SENT_EVENT
from ...runtime.live import LiveResource
from ...runtime.run import RequestContext
from .model import BATCH_SERVICE_TAG_KEY, ECS_CLUSTER_TAGS_FIELD_NAME, ComputeEnvironmentModel

if TYPE_CHECKING:
    from mypy_boto3_ecs import ECSClient


def ecs_cluster_arn(environment: LiveResource) -> str:
    """Return the ARN of the environment's ECS cluster, or "" on EKS or before Batch has created the cluster."""
    return "" if "eksConfiguration" in environment.described else environment.described.get("ecsClusterArn", "")


class BatchEcsCluster:
    def __init__(self, run: RequestContext[ComputeEnvironmentModel], environment: LiveResource) -> None:
        self._run = run
        self._arn = ecs_cluster_arn(environment)
        self._ecs: ECSClient = run.aws.client("ecs")

    @staticmethod
    def describe_clusters(
        run: RequestContext[ComputeEnvironmentModel], arns: Sequence[str]
    ) -> dict[str, Mapping[str, Any]]:
        found = run.aws.client("ecs").describe_clusters(clusters=list(arns), include=["TAGS"])["clusters"]
        return {cluster["clusterArn"]: cluster for cluster in found if cluster["status"] == "ACTIVE"}

    @cached_property
    def _cluster_description(self) -> Mapping[str, Any]:
        return self.describe_clusters(self._run, [self._arn]).get(self._arn, {}) if self._arn else {}

    @property
    def task_count(self) -> int:
        return int(
            self._cluster_description.get("runningTasksCount", 0)
            + self._cluster_description.get("pendingTasksCount", 0)
        )

    def diff_tags(self, prefetched: Mapping[str, Any] | None = None) -> Iterator[FieldChange]:
        request = self._run.request
        # Only tags that the stack declared earlier are removed, because Batch puts its own tags on the ECS cluster.
        removable = [key for key in (request.previous.tags if request.previous else ()) if key != BATCH_SERVICE_TAG_KEY]
        # A rollback also restores tags that were set on the environment by hand, which the ECS cluster never had.
        keys = request.as_declared.tags if self._run.rolling_back else request.desired.tags
        copied = {
            key: value for key, value in request.desired.tags.items() if key in keys and key != BATCH_SERVICE_TAG_KEY
        }
        if not copied and not removable:
            return
        if described := self._cluster_description if prefetched is None else prefetched:
            tags = {tag["key"]: tag.get("value", "") for tag in described.get("tags", [])}
            # A deploy that creates an environment does not wait until ECS reports the tags copied to its cluster.
            must_read_back = not self._run.times_recorded_in_checkpoint(CREATE_CALL_SENT_EVENT)
            for change in compare_tags(tags, copied, removable, ECS_CLUSTER_TAGS_FIELD_NAME):
                yield replace(change, must_verify_after_update=must_read_back)

    def apply_tag_changes(self, changes: Sequence[FieldChange]) -> None:
        write, remove = tags_to_write_and_remove(changes)
        if remove:
            self._ecs.untag_resource(resourceArn=self._arn, tagKeys=remove)
        if write:
            self._ecs.tag_resource(resourceArn=self._arn, tags=[{"key": k, "value": v} for k, v in write.items()])
