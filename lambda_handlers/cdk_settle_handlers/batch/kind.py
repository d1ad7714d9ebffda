"""The lifecycle of a Batch compute environment."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..engine.aws import chunks, every, given, ignoring
from ..engine.changes import HEALTH, Change, about, compare
from ..engine.kind import Kind, Live, Passing, Phase
from ..engine.markers import Tags
from ..engine.outcomes import Refused, Wait
from ..engine.schema import Values
from ..engine.wording import some_of
from . import queues, settings
from .backing_cluster import CLUSTER_TAGS, BackingCluster
from .network import default_network
from .service_role import RestorableRole
from .spec import SPEC, UNMANAGED, is_frozen, own_service_role

if TYPE_CHECKING:
    from mypy_boto3_batch import BatchClient

MAX_DELETES = 3
_PHASES = {"VALID": Phase.STEADY, "INVALID": Phase.STEADY, "DELETING": Phase.GOING, "DELETED": Phase.GONE}
_IAM_LAG = r"CLIENT_ERROR.*(is not authorized to perform|AccessDenied|Invalid IamInstanceProfile)"
_MISSING = r"compute-environment/.* does not exist"


class ComputeEnvironmentKind(Kind):
    spec = SPEC
    poll_seconds = 2
    read_lag = 10
    passing = (
        Passing(r"is being modified"),
        Passing(r"found existing JobQueue relationship", 300, "Take the environment out of its job queue."),
        # The next step sees whose it is.
        Passing(r"^ClientException: .*already exists", 60, "Use another compute_environment_name."),
        Passing(r"^EntityAlreadyExists", 60, "The service role cannot be restored while another role has its name."),
        Passing(_MISSING, 60, "Something else deleted the environment; try again."),
    )

    @cached_property
    def batch(self) -> BatchClient:
        client: BatchClient = self.run.aws.client("batch")
        return client

    def describe(self, physical_ids: Sequence[str]) -> Iterator[Live]:
        for batch in chunks(physical_ids, 100):
            yield from self._describe(computeEnvironments=list(batch))

    def search(self) -> Iterable[Live]:
        return [live for live in self._describe() if live.exists]

    def prefetch(self, resources: Sequence[Live]) -> list[Live]:
        arns = [arn for live in resources if (arn := live.described.get("ecsClusterArn"))]
        clusters = {
            k: v for batch in chunks(arns, 100) for k, v in BackingCluster.describe_all(self.run, batch).items()
        }
        return [live.knowing(cluster=clusters.get(live.described.get("ecsClusterArn", ""), {})) for live in resources]

    def created_with(self, live: Live) -> Values:
        return settings.read(live.described)

    def attributes(self, live: Live) -> Mapping[str, str]:
        return {
            "ComputeEnvironmentName": live.name,
            "ComputeEnvironmentArn": live.arn,
            "EcsClusterArn": live.described.get("ecsClusterArn", ""),
        }

    def diff(self, live: Live) -> Iterator[Change]:
        current, props = settings.read(live.described), settings.changeable(self.desired)
        wanted = self._wanted(current)
        yield from compare(current, wanted, props)
        if own_service_role(self.desired):
            yield from compare(current, wanted, ["service_role"])
        if live.state == "INVALID":
            # Each network gets one repair, so a default VPC that was made again gets another.
            yield Change(HEALTH, "INVALID", "VALID", attempt=repr([wanted[prop] for prop in settings.NETWORK]))
        yield from BackingCluster(self.run, live).diff(live.described.get("cluster"))

    def is_worth_remaking(self, live: Live) -> bool:
        # Batch checks a role once, and again only after tens of minutes. A wrong role reads just like a late one.
        return live.state == "INVALID" and bool(re.search(_IAM_LAG, live.reason))

    def create(self, name: str, tags: Tags) -> str:
        # A role that was restored to remove a broken attempt would pass Batch's check, but could run no job.
        self.tidy()
        created = self.batch.create_compute_environment(
            computeEnvironmentName=name,
            state="ENABLED",  # Batch makes none that is disabled. The next sync disables it.
            tags=dict(tags),
            **given(serviceRole=self.desired["service_role"]),
            **settings.create_request(self._resolved),
        )
        return created["computeEnvironmentArn"]

    def sync(self, live: Live, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        if covered := about(changes, CLUSTER_TAGS):
            BackingCluster(self.run, live).sync(covered)
            yield covered
        if covered := [change for change in changes if change.prop != CLUSTER_TAGS]:
            props = {change.prop for change in covered}
            if HEALTH in props:
                props.update(settings.repair(self.desired))
            request = settings.update_request(self._wanted(settings.read(live.described)), sorted(props))
            self.batch.update_compute_environment(computeEnvironment=live.arn, **request)
            yield covered

    def tag(self, live: Live, tags: Tags) -> None:
        self.batch.tag_resource(resourceArn=live.arn, tags=dict(tags))

    def untag(self, live: Live, keys: Sequence[str]) -> None:
        self.batch.untag_resource(resourceArn=live.arn, tagKeys=list(keys))

    def delete(self, live: Live) -> Wait:
        run = self.run
        disabling, deleting = f"disable {live.name}", f"delete {live.name}"
        if live.phase is Phase.SETTLING or run.recently(deleting, self.read_lag):
            return Wait(str(live))
        # Queues come first, so that a refusal leaves the environment serving them.
        known_queues = queues.all_queues(self.batch)
        if waiting := queues.detach(run, self.batch, live, known_queues):
            return waiting
        if live.described.get("state") != "DISABLED":
            if not run.recently(disabling, self.read_lag):
                self.batch.update_compute_environment(computeEnvironment=live.arn, state="DISABLED")
                run.record(disabling)
            return Wait(f"disabling {live.name}")
        if count := BackingCluster(run, live).task_count:
            # Deleting it under running jobs would turn it INVALID.
            jobs = some_of(queues.jobs_in(self.batch, live, known_queues)) or "tasks that are starting or stopping"
            return Wait(f"{live.name} is disabled, and waits for its jobs to end ({count} left): {jobs}", 10)
        if (role := RestorableRole.of(run)) and (waiting := role.restore()):
            return waiting
        if run.count(deleting) == MAX_DELETES:
            raise Refused(
                f"{live}, and still exists after {MAX_DELETES} deletes. Mend what that reason names and try again. "
                f"If its service role is missing, `cdk-settle delete {live.arn} --force` restores it for the teardown."
            )
        with ignoring(_MISSING):
            self.batch.delete_compute_environment(computeEnvironment=live.arn)
        run.record(deleting)
        return Wait(f"deleting {live.name}")

    def tidy(self) -> None:
        if role := RestorableRole.of(self.run):
            role.drop()

    def abandon_delete(self) -> None:
        self.tidy()

    @cached_property
    def _resolved(self) -> Values:
        """The declaration, with the default VPC's network where it gives none."""
        missing = [prop for prop in settings.NETWORK if not self.desired[prop]]
        if self.desired["capacity"] == UNMANAGED or not missing:
            return self.desired
        default = default_network(self.run)
        return {**self.desired, **{prop: default[prop] for prop in missing}}

    def _wanted(self, current: Values) -> Values:
        """What an environment that has these settings should have."""
        # Batch takes the instances' tags only as a whole, so those that others added are sent along.
        removable = self.removable_tags("instance_tags", current["instance_tags"])
        theirs = {key: value for key, value in current["instance_tags"].items() if key not in removable}
        return {**self._with_network(current), "instance_tags": {**theirs, **self.desired["instance_tags"]}}

    def _with_network(self, current: Values) -> Values:
        """The declaration for a live environment. Where the default VPC cannot apply, it keeps its network."""
        keeping = {**self.desired, **{prop: self.desired[prop] or current[prop] for prop in settings.NETWORK}}
        if self.desired["adopt"]:
            # A rollback deletes the groups and roles that the construct made, and would leave it without any.
            return {**keeping, **{prop: current[prop] for prop in self.desired["kept_while_adopted"]}}
        if is_frozen(self.desired):
            return keeping
        try:
            return self._resolved
        except Refused:
            if not self.run.memo.rolling_back:
                raise
            # The update failed for the same reason, and a rollback that fails too would wedge the stack.
            return keeping

    def _describe(self, **params: Any) -> Iterator[Live]:
        for found in every(self.batch.describe_compute_environments, "computeEnvironments", **params):
            state = found.get("status", "CREATING")
            yield Live(
                id=found["computeEnvironmentArn"],
                arn=found["computeEnvironmentArn"],
                name=found["computeEnvironmentName"],
                state=state,
                phase=_PHASES.get(state, Phase.SETTLING),
                tags=found.get("tags", {}),
                described=found,
                reason=found.get("statusReason", "") if state == "INVALID" else "",
            )
