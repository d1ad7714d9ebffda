"""The lifecycle of a Batch compute environment."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from ...aws.client import chunks, paginate
from ...aws.errors import describe_error, ignoring, matches
from ...model import api, paths
from ...model.changes import STATUS_REPAIR_PATH, Change, changes_to_fields, compare
from ...model.losses import Loss, LossType, PropConsent
from ...model.markers import Tags
from ...model.types import Values
from ...model.unknown import is_known
from ...runtime.activity import Activity
from ...runtime.capabilities import (
    CleansUpAfterDelete,
    DelaysUpdatesForWork,
    FinishesUpdatesLater,
    HasObstacles,
    HasUntransferableSettings,
    ReadsInBulk,
    ReadsUpdatableValues,
    RecreatesWhenBroken,
    ReportsActivity,
    UndoesFailedDelete,
)
from ...runtime.errors import Retryable, TerminalError
from ...runtime.finding import described_values, inherited_values
from ...runtime.journal_keys import EventKey, NoticeKey
from ...runtime.live import Live, Phase
from ...runtime.manager import Manager
from ...runtime.outcomes import Pending, Wait
from . import activity, diagnosis, images
from .backing_cluster import BackingCluster, cluster_arn
from .jobs import UnfinishedJobs
from .max_vcpus import MaxVcpusChange
from .model import CLUSTER_TAGS, ComputeEnvironmentModel
from .network import Network, default_network, has_own_groups
from .queues import Queues
from .rules import EC2, ECS_GPU_IMAGE, FARGATE, LONGEST_UPDATE_MINUTES, UPDATE, retired_image_advice, retired_images
from .service_role import MissingRole, drop_restored_role

if TYPE_CHECKING:
    from mypy_boto3_batch import BatchClient

MAX_DELETES = 3
_PHASES = {"VALID": Phase.STEADY, "INVALID": Phase.STEADY, "DELETING": Phase.DELETING, "DELETED": Phase.DELETED}
_IAM_LAG = r"CLIENT_ERROR.*(is not authorized to perform|AccessDenied|Invalid IamInstanceProfile)"
_MISSING = r"compute-environment/.* does not exist"
# Batch checks an INVALID environment afresh only when it is sent a role or compute resources.
_SENT_IN_A_REPAIR = ("enabled", "service_role", "max_vcpus", "subnets", "security_groups")
_UPDATE_POLICY = ("terminate_on_update", "update_timeout")
_LATEST_IMAGE = ComputeEnvironmentModel.update_to_latest_image_version
_DEPRECATED_IMAGE = "computeResources.imageId"
# Once one of these is removed, Batch may read back a default of its own, which it does not document.
_RESET_TO_ANY = ("allowed_instance_types", "scale_in_after", "storage_size", "capacity_reservations")

_UNVERIFIABLE_UPDATE_SENT = EventKey("unseen update")
_MISSING_DRIVERS = NoticeKey("drivers")

_DELETE_SENT = EventKey("delete {}")


class ComputeEnvironmentManager(
    Manager[ComputeEnvironmentModel],
    CleansUpAfterDelete,
    DelaysUpdatesForWork,
    FinishesUpdatesLater,
    HasObstacles,
    HasUntransferableSettings,
    ReadsInBulk,
    ReadsUpdatableValues,
    RecreatesWhenBroken,
    ReportsActivity,
    UndoesFailedDelete,
):
    model = ComputeEnvironmentModel
    poll_seconds = 2
    read_lag = 10
    delete_call = "DeleteComputeEnvironment"
    suggested_fixes = diagnosis.SUGGESTED_FIXES
    retryable = (
        Retryable(r"is being modified"),
        Retryable(r"found existing JobQueue relationship", 300, "Take the environment out of its job queue."),
        # The next step sees whose it is.
        Retryable(r"^ClientException: .*already exists", 60, "Use another compute_environment_name."),
        Retryable(r"^EntityAlreadyExists", 60, "The service role cannot be restored while another role has its name."),
        Retryable(_MISSING, 60, "Something else deleted the environment; try again."),
        # Batch scaled out after the step had looked.
        Retryable(r"desiredvCpus should be between minvCpus and maxvCpus"),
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
        arns = [arn for live in resources if (arn := cluster_arn(live))]
        clusters = {
            k: v for batch in chunks(arns, 100) for k, v in BackingCluster.describe_all(self.run, batch).items()
        }
        return [live.with_details(cluster=clusters.get(cluster_arn(live), {})) for live in resources]

    def attributes(self, live: Live) -> Mapping[str, str]:
        return {
            "ComputeEnvironmentName": live.name,
            "ComputeEnvironmentArn": live.arn,
            "EcsClusterArn": cluster_arn(live),
        }

    def activity(self, live: Live) -> Activity:
        return activity.activity(self.run, live)

    def diff(self, live: Live) -> Iterator[Change]:
        current = api.read(ComputeEnvironmentModel, live.described)
        wanted = self._wanted_of(live, current)
        # Batch does not tell this one. Turning it on asks for the latest image once, which no rollback should.
        was_off = bool(self.previous and not self.previous[_LATEST_IMAGE.name] and not self.run.rolling_back)
        current = current.replace(**{_LATEST_IMAGE.name: wanted[_LATEST_IMAGE.name] and not was_off})
        changes = (self._with_loss(replace(one, verify=_reads_back(one))) for one in compare(current, wanted))
        yield from MaxVcpusChange(self.run, live).holding_back(changes)
        if not self.run.rolling_back:
            yield from images.refusals(self.desired, current)
        if live.state == "INVALID":
            # Each network gets one repair, so a default VPC that was made again gets another.
            network = repr([wanted.subnets, wanted.security_groups])
            yield self._with_loss(Change(STATUS_REPAIR_PATH, "INVALID", "VALID", attempt=network))
        yield from BackingCluster(self.run, live).diff(live.described.get("cluster"))

    def _with_loss(self, change: Change) -> Change:
        """Unless a prop says otherwise, an infrastructure update waits for jobs as long as Batch allows."""
        desired = self.desired
        if not (_replaces_instances(change, desired) and (desired.terminate_on_update or desired.update_timeout)):
            return change
        when = "at once" if desired.terminate_on_update else f"after {desired.update_timeout} minutes"
        what = f"the jobs on its present instances ({when})"
        return replace(change, loss=Loss(LossType.ENDS_WORK, what, consent=PropConsent.GIVEN, declared_part=dict))

    def updatable_values(self, live: Live, declaration: ComputeEnvironmentModel, names: Sequence[str]) -> Values:
        """Only the stack's own update policy may end jobs, and never one that someone else has set."""
        return described_values(self, live, [name for name in names if name not in _UPDATE_POLICY])

    def work_delaying_update(self, live: Live) -> str | None:
        if live.state != "UPDATING" and not MaxVcpusChange(self.run, live).is_too_low:
            return None
        running = UnfinishedJobs(self.run, live, Queues(self.run, live)).running
        return running and f"Batch finishes changing {live.name} only after its {running}"

    def untransferable_settings(self, live: Live) -> Iterator[str]:
        """The provider is not allowed to pass on a role or a cluster that the stack does not name."""
        current = api.read(ComputeEnvironmentModel, live.described)
        for name in ("spot_fleet_role", "eks_cluster"):
            if current[name] and not any(one[name] for one in self.request.declarations):
                yield f"its {name}"

    def unfinished_update(self, live: Live) -> Pending | None:
        # A stale read must not pass for the end of an update that has nothing else to show.
        if self.run.happened_within(_UNVERIFIABLE_UPDATE_SENT, self.read_lag):
            return Wait(f"updating {live.name}")
        if images.lacks_drivers(self.desired, api.read(ComputeEnvironmentModel, live.described)):
            fix = f"Set image_type={ECS_GPU_IMAGE!r}, unless its launch template brings them."
            self.run.notify(_MISSING_DRIVERS, f"{live.name} keeps its image, which has no GPU drivers. {fix}")
        return MaxVcpusChange(self.run, live).wait()

    def _wanted(self, current: ComputeEnvironmentModel) -> ComputeEnvironmentModel:
        """It also keeps the tags that others put on the capacity, which Batch takes only as a whole."""
        kept: dict[str, Any] = {
            "images": images.declared(self.desired, current, self.request.earlier),
            "image_type": images.first_type(self.desired, current),
        }
        for field in (ComputeEnvironmentModel.instance_tags, ComputeEnvironmentModel.capacity_tags):
            removable = self.request.removable_tags(field, current[field.name])
            theirs = {key: value for key, value in current[field.name].items() if key not in removable}
            kept[field.name] = {**theirs, **self.desired[field.name]}
        return self.request.keeping_undeclared(current).replace(**kept)

    def _wanted_of(self, live: Live, current: ComputeEnvironmentModel) -> ComputeEnvironmentModel:
        wanted = self._wanted(current).replace(**self._inherited_network(live))
        wanted = _with_network(wanted, self._network_for(wanted, current))
        if self._template_has_the_groups(wanted, otherwise=not current.security_groups):
            wanted = wanted.replace(security_groups=[])
        if wanted.adopt:
            # A rollback deletes the groups and roles that the construct made, and would leave it without any.
            wanted = wanted.replace(**{name: current[name] for name in wanted.kept_while_adopted})
        return wanted

    def obstacles(self, live: Live) -> tuple[Queues, UnfinishedJobs, MissingRole]:
        queues = Queues(self.run, live)
        return queues, UnfinishedJobs(self.run, live, queues), MissingRole(self.run, live)

    def should_recreate(self, live: Live) -> bool:
        # Batch checks a role once, and again only after tens of minutes. A wrong role reads just like a late one.
        return live.state == "INVALID" and bool(re.search(_IAM_LAG, live.reason))

    def create(self, name: str, tags: Tags, predecessor: Live | None) -> str:
        # A role that was restored to remove a broken attempt would pass Batch's check, but could run no job.
        self.clean_up()
        described = predecessor.described if predecessor else {}
        before = api.read(ComputeEnvironmentModel, described)
        new = images.for_a_new_one(self._wanted(before), self.desired, before)
        new = new.replace(compute_environment_name=name, tags=tags, **self._inherited_network(predecessor))
        new = _with_network(new, self._default_network_for(new))
        request = api.create_request(new.replace(security_groups=[]) if self._template_has_the_groups(new) else new)
        if (image := paths.get(described, _DEPRECATED_IMAGE)) and new.capacity == EC2 and not self.desired.images:
            paths.put(request, _DEPRECATED_IMAGE, image)
        with _advising(retired_images(None, new.images)):
            made = self.batch.create_compute_environment(**api.with_extra_members(request, new))
        return made["computeEnvironmentArn"]

    def sync(self, live: Live, changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
        if covered := changes_to_fields(changes, CLUSTER_TAGS):
            BackingCluster(self.run, live).sync(covered)
            yield covered
        if covered := [change for change in changes if change.field != CLUSTER_TAGS]:
            current = api.read(ComputeEnvironmentModel, live.described)
            wanted = images.spelt_out(self._wanted_of(live, current), current)
            names = _to_send(covered, wanted) - ({"max_vcpus"} if MaxVcpusChange(self.run, live).is_too_low else set())
            if any(_replaces_instances(change, wanted) for change in covered):
                # Batch's guide, "Perform infrastructure updates", gives the policy in the call that it is to govern.
                wanted = wanted.replace(update_timeout=self.desired.update_timeout or LONGEST_UPDATE_MINUTES)
                names.update(_UPDATE_POLICY)
            request = api.update_request(UPDATE, wanted, current, names)
            with _advising():
                self.batch.update_compute_environment(computeEnvironment=live.arn, **request)
            if not any(change.verify for change in covered):
                self.run.record(_UNVERIFIABLE_UPDATE_SENT)
            yield covered

    def tag(self, live: Live, tags: Tags) -> None:
        self.batch.tag_resource(resourceArn=live.arn, tags=dict(tags))

    def untag(self, live: Live, keys: Sequence[str]) -> None:
        self.batch.untag_resource(resourceArn=live.arn, tagKeys=list(keys))

    def delete(self, live: Live) -> Pending:
        run = self.run
        deleting = _DELETE_SENT.of(live.name)
        if run.happened_within(deleting, self.read_lag):
            return Wait(str(live))
        if run.count(deleting) == MAX_DELETES:
            raise TerminalError(
                f"{live}, and still exists after {MAX_DELETES} deletes. Fix what that reason names and try again. "
                f"If its service role is missing, `cdk-settle delete {live.arn} --force` restores it for the teardown."
            )
        with ignoring(_MISSING):
            self.batch.delete_compute_environment(computeEnvironment=live.arn)
        run.record(deleting)
        return Wait(f"deleting {live.name}")

    def clean_up(self) -> None:
        drop_restored_role(self.run)

    def undo_failed_delete(self) -> None:
        self.clean_up()

    def _template_has_the_groups(self, wanted: ComputeEnvironmentModel, *, otherwise: bool = False) -> bool:
        """`otherwise` is for a plan, which may not know the template yet."""
        if not (wanted.groups_from_template and wanted.launch_template):
            return False
        return has_own_groups(self.run, wanted.launch_template) if is_known(wanted.launch_template) else otherwise

    def _inherited_network(self, live: Live | None) -> Values:
        """The subnets and groups must be in one VPC, so declared subnets leave the groups behind."""
        inherited = inherited_values(self, live)
        return {name: inherited[name] for name in Network._fields if name in inherited and "subnets" in inherited}

    @cached_property
    def _default_network(self) -> Network:
        return default_network(self.run)

    def _default_network_for(self, wanted: ComputeEnvironmentModel) -> Network:
        """The default VPC's network, which is looked up only if something is left to it."""
        is_complete = wanted.subnets and (wanted.security_groups or wanted.launch_template)
        return Network([], []) if wanted.capacity not in (FARGATE, EC2) or is_complete else self._default_network

    def _network_for(self, wanted: ComputeEnvironmentModel, current: ComputeEnvironmentModel) -> Network:
        """What a live environment uses where nothing is declared: the default VPC, if it can move there."""
        if not (self.desired.adopt or self.desired.is_frozen):
            try:
                return self._default_network_for(wanted)
            except TerminalError:
                # If the update failed for the same reason, a rollback that fails too would wedge the stack.
                if not self.run.rolling_back:
                    raise
        return Network(current.subnets, current.security_groups)

    def _describe(self, **params: Any) -> Iterator[Live]:
        for found in paginate(self.batch, "describe_compute_environments", **params):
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


@contextmanager
def _advising(retired: Sequence[str] = ()) -> Iterator[None]:
    """Follow a refusal from Batch with the prop that answers it. Batch alone decides, as accounts may differ."""
    try:
        yield
    except ClientError as error:
        if matches(error, r"Security Groups or Network Interfaces"):
            advice = "Pass security_groups=[] to leave the groups to the launch template"
        elif retired and matches(error, r"(?i)^ClientException: .*(AL2|Amazon Linux|AMI\b|image)"):
            advice = retired_image_advice(retired[0])
        else:
            raise
        raise TerminalError(f"{describe_error(error)}. {advice}.") from None


def _reads_back(change: Change) -> bool:
    if change.field == "images":
        # Batch fills in a Kubernetes version that is left out.
        return all(image.kubernetes_version or image.image_type.startswith("ECS") for image in change.desired)
    return change.field != _LATEST_IMAGE.name and not (change.field in _RESET_TO_ANY and change.desired is None)


def _replaces_instances(change: Change, model: ComputeEnvironmentModel) -> bool:
    """Whether Batch makes the change as an infrastructure update."""
    if model.capacity != EC2 or model.is_frozen:
        return False
    return change.field in (STATUS_REPAIR_PATH, _LATEST_IMAGE.name) or bool(model.fields[change.field].replaces)


def _to_send(changes: Sequence[Change], wanted: ComputeEnvironmentModel) -> set[str]:
    names = {"images" if change.field == "image_type" else change.field for change in changes}
    if STATUS_REPAIR_PATH in names:
        names.update(_SENT_IN_A_REPAIR)
    # What can force a replacement is what takes new instances otherwise.
    if wanted.update_to_latest_image_version and any(
        wanted.fields[name].replaces for name in names - {STATUS_REPAIR_PATH}
    ):
        names.add(_LATEST_IMAGE.name)
    return names


def _with_network(model: ComputeEnvironmentModel, fallback: Network) -> ComputeEnvironmentModel:
    return model.replace(
        subnets=model.subnets or fallback.subnets, security_groups=model.security_groups or fallback.security_groups
    )
