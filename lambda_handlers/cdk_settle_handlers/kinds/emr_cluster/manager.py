"""The lifecycle of an EMR cluster."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from ...aws.errors import ignoring, matches
from ...model import api
from ...model.access import Access
from ...model.changes import Change, changes_to_fields
from ...model.markers import FINGERPRINT, Tags
from ...model.types import Values
from ...runtime.activity import Activity
from ...runtime.capabilities import (
    CleansUpAfterDelete,
    DetectsAccidentalReplacement,
    DiagnosesFailures,
    EndsByItself,
    FinishesUpdatesLater,
    HasObstacles,
    HasSharedNames,
    HasUntransferableSettings,
    ReadsCreateOnlyValues,
    ReadsUpdatableValues,
    ReportsAccess,
    ReportsActivity,
    ReportsOutsideChanges,
    RunsDeclaredWork,
    SearchesByTags,
    TagIndex,
)
from ...runtime.diagnosis import Diagnosis
from ...runtime.errors import Retryable, TryLater
from ...runtime.finding import inherited_values
from ...runtime.live import Live, Phase
from ...runtime.manager import Manager
from ...runtime.outcomes import Pending, Wait
from .deletion.protection import Protection
from .deletion.security_groups import OwnGroups, stack_move
from .launch import inherited_settings as succession
from .launch import kerberos
from .launch import request as launch
from .model.cluster import MANAGED_POLICY_TAG, TAG_LIST, EmrClusterModel
from .model.hooks import FLEETS, GROUPS
from .nodes import scaling
from .nodes.fleets import Fleets
from .nodes.groups import Groups
from .reading import access, activity, diagnosis
from .reading.details import Details, reason_of
from .reading.listing import Directory
from .steps import declared as steps
from .steps.awaited import await_steps
from .steps.running import ActiveSteps
from .updates import settings
from .updates.losses import with_loss

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_PHASES = {
    "STARTING": Phase.SETTLING,
    "BOOTSTRAPPING": Phase.SETTLING,
    "RUNNING": Phase.STEADY,
    "WAITING": Phase.STEADY,
    # Not gone yet: its instances still hold the subnet and the security groups, which are deleted next.
    "TERMINATING": Phase.DELETING,
    "TERMINATED": Phase.DELETED,
    "TERMINATED_WITH_ERRORS": Phase.DELETED,
}
_UNKNOWN_ID = r"Cluster id .* is not valid|Specified job flow ID not valid"
_NORMAL_END = "ALL_STEPS_COMPLETED"


class EmrClusterManager(
    Manager[EmrClusterModel],
    CleansUpAfterDelete,
    DetectsAccidentalReplacement,
    DiagnosesFailures,
    EndsByItself,
    FinishesUpdatesLater,
    HasObstacles,
    HasSharedNames,
    HasUntransferableSettings,
    ReadsCreateOnlyValues,
    ReadsUpdatableValues,
    ReportsAccess,
    ReportsActivity,
    ReportsOutsideChanges,
    RunsDeclaredWork,
    SearchesByTags,
):
    model = EmrClusterModel
    poll_seconds = 10
    read_lag = 60
    delete_call = "TerminateJobFlows"
    deletes_while_settling = checks_them_on_relaunch = True
    retryable = (
        Retryable(
            r"Invalid InstanceProfile|Failed to authorize instance profile",
            180,
            "Check that the instance profile exists and holds a role that EC2 may assume.",
        ),
        Retryable(r"may only be modified when the cluster is running or waiting"),
        # The cluster ended between the look and the write. The next look says whether that is a failure.
        Retryable(r"shutting down, terminated, or finished may not be modified", 60),
        Retryable(r"Maximum number of active steps"),
        # Protection that was lifted, or set, a moment ago.
        Retryable(r"since they are termination protected", 60, "Check what else turns the protection on."),
    )
    suggested_fixes = diagnosis.SUGGESTED_FIXES
    _details: Details | None = None

    @cached_property
    def emr(self) -> EMRClient:
        client: EMRClient = self.run.aws.client("emr")
        return client

    def describe(self, physical_ids: Sequence[str]) -> Iterator[Live]:
        for physical_id in physical_ids:
            cluster_id = physical_id.rpartition("/")[2]
            try:
                cluster = self.emr.describe_cluster(ClusterId=cluster_id)["Cluster"]
                is_launching = self.request.created(TAG_LIST.from_api(cluster.get("Tags", [])))
                launching_with = self.desired.kerberos_attributes if is_launching else None
                yield _live(kerberos.without_passwords(self.run.aws, cluster, launching_with))
            except ClientError as error:
                if not self._is_unknown(cluster_id, error):
                    raise

    def search(self) -> Iterator[Live]:
        return self._existing_among(self._directory.existing())

    def possible_duplicates(self, physical_ids: Collection[str], tagged: TagIndex) -> Iterator[Live]:
        """Each description is a call. A twin or a clone has the same name, and so needs no index."""
        listed = self._directory.existing()
        names = {listed[one] for one in physical_ids if one in listed}
        others = {one for one, name in listed.items() if name not in names}
        unmarked = others - set(map(self.model.id_from_arn, tagged("elasticmapreduce:cluster"))) if others else set()
        return self._existing_among(one for one in listed if one not in unmarked)

    def owned(self, names: Collection[str] | None, since: float | None) -> list[Live]:
        listed = self._directory.existing(names) if since is None else self._directory.made_since(since, names)
        return [live for live in self._ours_among(listed) if live.exists]

    def named(self, name: str, since: float | None) -> list[Live]:
        if since is None:
            return list(self._existing_among(self._directory.existing([name])))
        return list(self._ours_among(self._directory.made_since(since, [name], ended_too=True)))

    def last_known(self, physical_id: str) -> Live:
        owner, made_from = self.request.owner, self._made_from
        _, partition, _, region, account = owner.stack_id.split(":")[:5]
        arn = f"arn:{partition}:elasticmapreduce:{region}:{account}:cluster/{physical_id}"
        name = made_from.cluster_name or owner.name_prefix.rstrip("-")
        return Live(physical_id, arn, name, "TERMINATED", Phase.DELETED, {FINGERPRINT: made_from.fingerprint()}, {})

    def create_only_values(self, live: Live, described: Values) -> Values:
        details = self._details_of(live)
        found = {
            **described,
            **self._nodes(live).read_back(),
            **details.read(one for one in self.model.fields.values() if one.may_replace),
            "steps": steps.read_back(details, self.desired),
        }
        if (actual := found["kerberos_attributes"]) and (declared := self.desired.kerberos_attributes):
            found["kerberos_attributes"] = declared.replace(realm=actual.realm)  # EMR masks the rest.
        return found

    def attributes(self, live: Live) -> Mapping[str, str]:
        return {
            "ClusterId": live.id,
            "ClusterArn": live.arn,
            "ClusterName": live.name,
            "PrimaryPublicDnsName": live.described.get("MasterPublicDnsName", ""),
        }

    def activity(self, live: Live) -> Activity:
        return activity.activity(self._details_of(live))

    def diagnose(self, live: Live) -> Diagnosis | None:
        return diagnosis.diagnose(self._details_of(live))

    def completed_normally(self, live: Live | None) -> Live | None:
        if self.desired.keep_alive:
            return None
        if live is None:
            # EMR no longer describes it. A transient cluster must not run again for that.
            was_transient = self.previous is not None and not self._made_from.keep_alive
            return self.last_known(str(self.request.physical_id)) if was_transient else None
        code = live.described["Status"].get("StateChangeReason", {}).get("Code")
        return (
            live
            if live.is_deleting_or_deleted and code == _NORMAL_END and live.state != "TERMINATED_WITH_ERRORS"
            else None
        )

    def failed_work(self, live: Live) -> Diagnosis | None:
        is_transient = not self.desired.keep_alive and bool(live.described)
        step = next(self._details_of(live).steps("FAILED"), None) if is_transient else None
        return diagnosis.of_step(live.described, step) if step else None

    def accidental_cause(self, live: Live) -> str | None:
        return stack_move(self.run, live)

    def diff(self, live: Live) -> Iterator[Change]:
        details = self._details_of(live)
        current = settings.read(details, self.desired)
        changes = chain(
            settings.diff(current, self.request.keeping_undeclared(current), self.previous),
            scaling.diff(details, self.request.declarations),
            self._nodes(live).diff(),
            steps.NewSteps(self.run, self.emr, details).diff(),
        )
        return (with_loss(self.run, details, change) for change in changes)

    def updatable_values(self, live: Live, declaration: EmrClusterModel, names: Sequence[str]) -> Values:
        details = self._details_of(live)
        plain = (one for one, _ in api.updatable(declaration) if one.name in names)
        # EMR may no longer tell the policies of a cluster that has ended.
        values = dict(details.read(one for one in plain if live.exists or one is not EmrClusterModel.idle_timeout))
        if live.exists and EmrClusterModel.managed_scaling.name in names:
            values["managed_scaling"] = scaling.read(details)
        if any(self.model.fields[name].update in (GROUPS, FLEETS) for name in names):
            values |= self._nodes(live).live_values(declaration)
        return {name: value for name, value in values.items() if name in names}

    def access_in_use(self, live: Live, granted: Mapping[Access, Collection[str]]) -> Iterator[tuple[Access, str]]:
        return access.in_use(self._details_of(live), granted)

    def overridden_settings(self, live: Live) -> Iterator[Change]:
        return self._nodes(live).reconfiguration.overridden()

    def added_parts(self, live: Live) -> Iterator[str]:
        return self._nodes(live).additions()

    def untransferable_settings(self, live: Live) -> Iterator[str]:
        return succession.untransferable(self._details_of(live), self.request.declarations)

    def obstacles(self, live: Live) -> tuple[ActiveSteps, Protection]:
        return ActiveSteps(self.run, self._details_of(live)), Protection(self.run, live)

    def unfinished_update(self, live: Live) -> Wait | None:
        return self._nodes(live).catching_up()

    def unfinished_declared_work(self, live: Live) -> Wait | None:
        return await_steps(self.run, self.emr, self._details_of(live)) if self.desired.wait_for_steps else None

    def create(self, name: str, tags: Tags, predecessor: Live | None) -> str:
        # With ignore_changes, the tags are the predecessor's, which may have lost the one that a launch needs.
        needed = {key: value for key, value in self.request.as_declared.tags.items() if key == MANAGED_POLICY_TAG}
        new = self.desired.replace(cluster_name=name, tags={**tags, **needed})
        if predecessor:
            new = self._succeeding(new, predecessor)
        passwords = kerberos.passwords(self.run.aws, new.kerberos_attributes)
        with kerberos.masking(passwords):
            return self.emr.run_job_flow(**launch.run_job_flow(new, passwords))["JobFlowId"]

    def _succeeding(self, new: EmrClusterModel, predecessor: Live) -> EmrClusterModel:
        inherited = dict(inherited_values(self, predecessor))
        # These can be set by hand on any cluster.
        if self.request.keeping_undeclared(api.read(EmrClusterModel, predecessor.described)).extended_support:
            inherited["extended_support"] = True
        if new.managed_scaling and predecessor.exists:
            policy = scaling.wanted(self._details_of(predecessor), self.request.declarations)
            inherited["managed_scaling"] = policy and policy.replace(unit_type=new.managed_scaling.unit_type)
        return new.replace(**succession.inherited_settings(inherited, new))

    def sync(self, live: Live, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        details = self._details_of(live)
        if covered := changes_to_fields(changes, EmrClusterModel.steps):
            steps.NewSteps(self.run, self.emr, details).submit()
            yield covered
        current = settings.read(details, self.desired)
        wanted = self.request.keeping_undeclared(current)
        for field, call in api.updatable(wanted):
            # Keep-alive waits until nothing else is left, since turning it off can end the cluster.
            if (covered := changes_to_fields(changes, field)) and (
                field is not EmrClusterModel.keep_alive or len(changes) == 1
            ):
                settings.send(self.emr, live.id, field, call, wanted, current)
                yield covered
        # Scaling comes before resizes, which it would undo.
        if covered := changes_to_fields(changes, EmrClusterModel.managed_scaling):
            scaling.send(self.emr, details, self.request.declarations)
            yield covered
        yield from self._nodes(live).sync(changes)

    def tag(self, live: Live, tags: Tags) -> None:
        self.emr.add_tags(ResourceId=live.id, Tags=TAG_LIST.to_api(tags))

    def untag(self, live: Live, keys: Sequence[str]) -> None:
        self.emr.remove_tags(ResourceId=live.id, TagKeys=list(keys))

    def delete(self, live: Live) -> Wait:
        with ignoring(_UNKNOWN_ID):
            self.emr.terminate_job_flows(JobFlowIds=[live.id])
        return Wait(f"terminating {live.name} ({live.id})")

    def clean_up(self) -> Pending | None:
        """Free our security groups of the rules that no other cluster, such as this one's replacement, needs."""
        if not self.desired.owns_security_groups or not (groups := OwnGroups(self.run)).are_tangled:
            return None
        run, checked = self.run, self.run.checkpoint.searches.checked
        unchecked = (one for one in groups.possible_users(self._directory) if one not in checked)
        for other in (live for one in unchecked for live in self.describe([one])):
            if not (other.exists and groups.spare_rules_of(other)):
                checked.append(other.id)
            elif other.is_deleting_or_deleted:
                return Wait(f"{other}, and uses the same security groups")
            elif not groups.are_tangled:
                return None
            if not run.has_time:
                return Wait("looking for other clusters that use the security groups")
        groups.untangle()
        return None

    def _existing_among(self, ids: Iterable[str]) -> Iterator[Live]:
        return (live for live in self.describe(list(ids)) if live.exists)

    def _ours_among(self, ids: Collection[str]) -> Iterator[Live]:
        """Many clusters may share a name. Remembering those of others lets a throttled step get further each time."""
        not_ours = self.run.checkpoint.searches.ids_of_other_owners
        for live in self.describe([one for one in ids if one not in not_ours]):
            if self.request.owner.owns(live.tags):
                yield live
                continue
            not_ours.append(live.id)
            if not self.run.has_time:
                raise TryLater(f"looking for our cluster among {len(ids)} others")

    def _is_unknown(self, cluster_id: str, error: ClientError) -> bool:
        """EMR forgets a cluster two months after it ended. It does not document the words in which it says so."""
        return matches(error, _UNKNOWN_ID) or (
            matches(error, "^InvalidRequestException") and cluster_id not in self._directory.existing()
        )

    @property
    def _directory(self) -> Directory:
        return Directory(self.emr, self.run.checkpoint.searches)

    def _details_of(self, live: Live) -> Details:
        if self._details is None or self._details.live is not live:
            self._details = Details(self.emr, live)
        return self._details

    def _nodes(self, live: Live) -> Groups | Fleets:
        details = self._details_of(live)
        return (Fleets if details.has_fleets else Groups)(self.run, self.emr, details)

    @property
    def _made_from(self) -> EmrClusterModel:
        """A rollback's `previous` is the declaration that failed. The cluster was made from the other one."""
        return self.desired if self.run.rolling_back else self.previous or self.desired


def _live(cluster: Mapping[str, Any]) -> Live:
    state = cluster["Status"]["State"]
    return Live(
        id=cluster["Id"],
        arn=cluster["ClusterArn"],
        name=cluster["Name"],
        state=state,
        phase=_PHASES.get(state, Phase.SETTLING),
        tags=TAG_LIST.from_api(cluster.get("Tags", [])),
        described=cluster,
        reason=reason_of(cluster),
    )
