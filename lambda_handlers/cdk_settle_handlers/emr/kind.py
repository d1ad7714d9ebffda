"""The lifecycle of an EMR cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..engine.aws import every, ignoring
from ..engine.changes import Change, about
from ..engine.common import Switch
from ..engine.kind import Kind, Live, Passing, Phase
from ..engine.markers import FINGERPRINT, Tags
from ..engine.outcomes import Refused, TryLater, Wait
from ..engine.schema import Values
from . import launch, switches
from .fleets import Fleets
from .groups import Groups
from .read_back import Details, reason_of
from .security_groups import OwnGroups
from .spec import SPEC

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_PHASES = {
    "STARTING": Phase.SETTLING,
    "BOOTSTRAPPING": Phase.SETTLING,
    "RUNNING": Phase.STEADY,
    "WAITING": Phase.STEADY,
    # Not gone yet: its instances still hold the subnet and the security groups, which are deleted next.
    "TERMINATING": Phase.GOING,
    "TERMINATED": Phase.GONE,
    "TERMINATED_WITH_ERRORS": Phase.GONE,
}
_EXISTING = [state for state, phase in _PHASES.items() if phase is not Phase.GONE]
_UNKNOWN_ID = r"Cluster id .* is not valid|Specified job flow ID not valid"
_NORMAL_END = "ALL_STEPS_COMPLETED"


class EmrClusterKind(Kind):
    spec = SPEC
    poll_seconds = 10
    read_lag = 60
    passing = (
        Passing(
            r"Invalid InstanceProfile|Failed to authorize instance profile",
            180,
            "Check that the instance profile exists and holds a role that EC2 may assume.",
        ),
        Passing(r"may only be modified when the cluster is running or waiting"),
        # The cluster ended between the look and the write. The next look says whether that is a failure.
        Passing(r"shutting down, terminated, or finished may not be modified", 60),
        # Protection that was lifted, or set, a moment ago.
        Passing(r"since they are termination protected", 60, "Check what else turns the protection on."),
    )
    _details: Details | None = None

    @cached_property
    def emr(self) -> EMRClient:
        client: EMRClient = self.run.aws.client("emr")
        return client

    def describe(self, physical_ids: Sequence[str]) -> Iterator[Live]:
        for physical_id in physical_ids:
            # EMR forgets a cluster two months after it ended.
            with ignoring(_UNKNOWN_ID):
                yield _live(self.emr.describe_cluster(ClusterId=physical_id.rpartition("/")[2])["Cluster"])

    def search(self) -> Iterator[Live]:
        return (live for live in self.describe(self._list(ClusterStates=_EXISTING)) if live.exists)

    def owned(self, likely: Callable[[str], bool] = lambda _: True) -> list[Live]:
        return [live for live in self._ours_among(self._list(likely, ClusterStates=_EXISTING)) if live.exists]

    def named(self, name: str, since: float | None = None) -> list[Live]:
        if since is None:
            return [live for live in self.describe(self._list(name.__eq__, ClusterStates=_EXISTING)) if live.exists]
        # No filter on state: it can miss a cluster that is changing state, or one that has already failed.
        return list(self._ours_among(self._list(name.__eq__, CreatedAfter=datetime.fromtimestamp(since, UTC))))

    def remains_of(self, physical_id: str) -> Live:
        owner, made_from = self.request.owner, self._made_from
        _, partition, _, region, account = owner.stack_id.split(":")[:5]
        arn = f"arn:{partition}:elasticmapreduce:{region}:{account}:cluster/{physical_id}"
        name = made_from["cluster_name"] or owner.name_prefix.rstrip("-")
        return Live(
            physical_id, arn, name, "TERMINATED", Phase.GONE, {FINGERPRINT: self.spec.fingerprint(made_from)}, {}
        )

    def created_with(self, live: Live) -> Values:
        return self._details_of(live).created_with(self.desired)

    def attributes(self, live: Live) -> Mapping[str, str]:
        return {
            "ClusterId": live.id,
            "ClusterArn": live.arn,
            "ClusterName": live.name,
            "PrimaryPublicDnsName": live.described.get("MasterPublicDnsName", ""),
        }

    def ran_its_course(self, live: Live | None) -> Live | None:
        if self.desired["keep_alive"]:
            return None
        if live is None:
            # EMR no longer describes it. A transient cluster must not run again for that.
            was_transient = self.previous is not None and not self._made_from["keep_alive"]
            return self.remains_of(str(self.request.physical_id)) if was_transient else None
        code = live.described["Status"].get("StateChangeReason", {}).get("Code")
        return live if live.is_leaving and code == _NORMAL_END and live.state != "TERMINATED_WITH_ERRORS" else None

    def replacement_obstacle(self, live: Live) -> str | None:
        if live.described.get("TerminationProtected"):
            return "it has termination protection. Deploy termination_protected=False first, then this change"
        return None

    def diff(self, live: Live) -> Iterator[Change]:
        yield from switches.diff(self._details_of(live), self.desired, self.previous)
        yield from self._nodes(live).diff()

    def catching_up(self, live: Live) -> Wait | None:
        return self._nodes(live).catching_up()

    def create(self, name: str, tags: Tags) -> str:
        cluster_id: str = self.emr.run_job_flow(**launch.run_job_flow(self.desired, name, tags))["JobFlowId"]
        return cluster_id

    def sync(self, live: Live, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        for change in about(changes, *switches.EARLY):
            switches.send(self.emr, live.id, change, self.desired)
            yield [change]
        yield from self._nodes(live).sync(changes)
        if len(changes) == 1 and changes[0].prop == switches.LAST:
            switches.send(self.emr, live.id, changes[0], self.desired)
            yield changes

    def tag(self, live: Live, tags: Tags) -> None:
        self.emr.add_tags(ResourceId=live.id, Tags=[{"Key": key, "Value": value} for key, value in tags.items()])

    def untag(self, live: Live, keys: Sequence[str]) -> None:
        self.emr.remove_tags(ResourceId=live.id, TagKeys=list(keys))

    def delete(self, live: Live) -> Wait:
        with ignoring(_UNKNOWN_ID):
            if live.described.get("TerminationProtected"):
                self._check_may_lift_protection(live)
                self.emr.set_termination_protection(JobFlowIds=[live.id], TerminationProtected=False)
            self.emr.terminate_job_flows(JobFlowIds=[live.id])
        return Wait(f"terminating {live.name} ({live.id})")

    def tidy(self) -> Wait | None:
        """Free our security groups of the rules that no other cluster, such as this one's replacement, needs."""
        if not self.desired["owns_security_groups"] or not (groups := OwnGroups(self.run)).are_tangled:
            return None
        run, checked = self.run, self.run.memo.checked
        unchecked = [one for one in self._list(ClusterStates=_EXISTING) if one not in checked]
        for other in self.describe(unchecked):
            if not (other.exists and groups.spare_rules_of(other)):
                checked.append(other.id)
            elif other.is_leaving:
                return Wait(f"{other}, and uses the same security groups")
            elif not groups.are_tangled:
                return None
            if not run.has_time:
                return Wait("looking for other clusters that use the security groups")
        # One listing can miss a cluster that is changing state, and revoking its rules would break it.
        run.record("scan")
        if run.count("scan") < 2:
            return Wait("making sure that no other cluster uses the security groups", 2)
        groups.untangle()
        return None

    def _check_may_lift_protection(self, live: Live) -> None:
        if self.run.discarding:
            return  # We protected it ourselves, minutes ago, in a deploy that failed.
        strict = self.run.forbids(Switch.LIFTING_PROTECTION)
        if strict or not self.desired["lift_protection_on_delete"]:
            why = "the StrictProfile forbids lifting it" if strict else "lift_protection_on_delete is False"
            raise Refused(
                f"EMR cluster {live.name} ({live.id}) has termination protection, and {why}. "
                "Deploy termination_protected=False, or turn it off in the console, then try again."
            )

    def _ours_among(self, ids: Sequence[str]) -> Iterator[Live]:
        """Many clusters may share a name. Remembering those of others lets a throttled step get further each time."""
        not_ours = self.run.memo.not_ours
        for live in self.describe([one for one in ids if one not in not_ours]):
            if self.request.owner.owns(live.tags):
                yield live
                continue
            not_ours.append(live.id)
            if not self.run.has_time:
                raise TryLater(f"looking for our cluster among {len(ids)} others")

    def _list(self, likely: Callable[[str], bool] = lambda _: True, **filters: Any) -> list[str]:
        return [
            one["Id"] for one in every(self.emr.list_clusters, "Clusters", "Marker", **filters) if likely(one["Name"])
        ]

    def _details_of(self, live: Live) -> Details:
        if self._details is None or self._details.live is not live:
            self._details = Details(self.emr, live)
        return self._details

    def _nodes(self, live: Live) -> Groups | Fleets:
        details = self._details_of(live)
        return (Fleets if details.has_fleets else Groups)(self.run, self.emr, details)

    @property
    def _made_from(self) -> Values:
        """A rollback's `previous` is the declaration that failed. The cluster was made from the other one."""
        return self.desired if self.run.memo.rolling_back else self.previous or self.desired


def _live(cluster: Mapping[str, Any]) -> Live:
    state = cluster["Status"]["State"]
    return Live(
        id=cluster["Id"],
        arn=cluster["ClusterArn"],
        name=cluster["Name"],
        state=state,
        phase=_PHASES.get(state, Phase.SETTLING),
        tags={tag["Key"]: tag.get("Value", "") for tag in cluster.get("Tags", [])},
        described=cluster,
        reason=reason_of(cluster),
    )
