"""The fields of a Batch compute environment."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ...model import paths
from ...model.bindings import REPLACES, ReplacesIf, ReplacesInPart, RequestPath, ResponsePath, UpdateCall
from ...model.fields import Record, field
from ...model.resource import RENAME, TAGS, tags_field
from ...model.types import Boolean, Integer, ListOf, Text, one_of, set_of
from ...model.undeclared import unset
from . import records
from .kind import KIND
from .managed_instances import ManagedInstancesFields
from .records import INSTANCE_TYPE, ROLE_ARN, Image, LaunchTemplate, LaunchTemplateOverride
from .rules import (
    ALLOCATION_STRATEGIES,
    EC2,
    ECS_IMAGE,
    FARGATE,
    MANAGED_INSTANCES,
    MAX_UPDATE_TIMEOUT_MINUTES,
    RULES,
    UNMANAGED,
    UPDATE_OPERATION,
    instances_are_immutable,
    is_custom_service_role,
)

_MAX_VCPUS = 1_000_000
_RESOURCE_TYPE_PATH = "computeResources.type"
_CAPACITY_BY_SPOT_TYPE = {"FARGATE_SPOT": FARGATE, "SPOT": EC2}
_LAUNCH_TEMPLATE_PATH = "computeResources.launchTemplate"
_SCALE_DOWN_DELAY_PATH = "computeResources.scalingPolicy.minScaleDownDelayMinutes"
_INSTANCE_TYPES_DOC = "The EC2 instance types or families that Batch may launch, such as m6i.large or c7g."


def _is_managed(model: ComputeEnvironmentModel) -> bool:
    return model.capacity != UNMANAGED


def _is_ec2(model: ComputeEnvironmentModel) -> bool:
    return model.capacity == EC2


def _is_fargate_or_ec2(model: ComputeEnvironmentModel) -> bool:
    return model.capacity in (FARGATE, EC2)


def _is_on_eks(model: ComputeEnvironmentModel) -> bool:
    return model.eks_cluster is not None


def _has_launch_template(model: ComputeEnvironmentModel) -> bool:
    return model.capacity == EC2 and model.launch_template is not None


def _has_immutable_instances(model: ComputeEnvironmentModel) -> bool:
    return model.has_immutable_instances


def _has_update_policy(model: ComputeEnvironmentModel) -> bool:
    return model.capacity == EC2 and not model.has_immutable_instances


def _resource_type(model: ComputeEnvironmentModel) -> str:
    return ("FARGATE_SPOT" if model.capacity == FARGATE else "SPOT") if model.spot else model.capacity


def _default_allocation_strategy(environment: Mapping[str, Any]) -> str | None:
    return "BEST_FIT" if paths.get(environment, _RESOURCE_TYPE_PATH) in ("EC2", "SPOT") else None


def _template_if_identified(template: Mapping[str, Any]) -> Mapping[str, Any] | None:
    return template if template.get("launchTemplateId") or template.get("launchTemplateName") else None


_IF_INSTANCES_IMMUTABLE = ReplacesIf("with a service_role or BEST_FIT", _has_immutable_instances)

ECS_CLUSTER_TAGS_PATH = "ecs_cluster_tags"
"""The path of a `Change` to the tags of the ECS cluster that Batch creates for an environment."""


class ComputeEnvironmentModel(ManagedInstancesFields):
    type_name = KIND.type_name
    native_type_name = "AWS::Batch::ComputeEnvironment"
    copied_fields: ClassVar = {ECS_CLUSTER_TAGS_PATH: "tags"}
    noun = "Batch compute environment"
    id_pattern = r"arn:[^:]+:batch:[^:]*:[^:]*:compute-environment/.+"
    name_field = "compute_environment_name"
    unique_names = True
    rules = RULES

    compute_environment_name = field(
        Text(r"[A-Za-z0-9_-]{1,128}", "1 to 128 letters, digits, hyphens or underscores"),
        "The name of the compute environment.",
        api="computeEnvironmentName",
        update=RENAME,
    )
    capacity = field(
        one_of(FARGATE, EC2, MANAGED_INSTANCES, UNMANAGED),
        "Whether the jobs run on Fargate, on instances that Batch or ECS launches, or on instances of your own.",
        default=FARGATE,
        create=RequestPath("type", lambda model: "MANAGED" if _is_managed(model) else UNMANAGED),
        read=ResponsePath(
            _RESOURCE_TYPE_PATH,
            parse=lambda name: _CAPACITY_BY_SPOT_TYPE.get(name, name),
            if_absent=lambda _: UNMANAGED,
        ),
        update=REPLACES,
        argument="",
    )
    spot = field(
        Boolean(),
        "Whether the environment runs its jobs on Spot capacity.",
        default=False,
        create=RequestPath(_RESOURCE_TYPE_PATH, _resource_type),
        read=ResponsePath(_RESOURCE_TYPE_PATH, parse=lambda name: name.endswith("SPOT")),
        update=UpdateCall(UPDATE_OPERATION),
        replaces=ReplacesIf(
            "on Fargate, or with a service_role or BEST_FIT",
            lambda model: model.capacity == FARGATE or model.has_immutable_instances,
        ),
        applies=_is_managed,
    )
    enabled = field(
        Boolean(),
        "Whether the environment accepts jobs from its job queues.",
        default=True,
        create=RequestPath(
            "state", lambda _: "ENABLED"
        ),  # Batch cannot create a disabled environment, so a later update disables it.
        read=ResponsePath("state", parse=lambda state: state != "DISABLED"),
        update=UpdateCall(
            UPDATE_OPERATION, RequestPath("state", lambda model: "ENABLED" if model.enabled else "DISABLED")
        ),
    )
    service_role = field(
        ROLE_ARN,
        "The IAM role that Batch assumes to manage the environment.",
        api="serviceRole",
        used_by_running_work=True,
        update=UpdateCall(UPDATE_OPERATION, when=lambda model: model.has_custom_service_role),
        replaces=ReplacesInPart("when one is added or removed", lambda model: model.has_custom_service_role or None),
    )
    max_vcpus = field(
        Integer(1, _MAX_VCPUS),
        "The most vCPUs that the environment scales up to.",
        default=4,
        api="computeResources.maxvCpus",
        update=UpdateCall(UPDATE_OPERATION),
        applies=_is_managed,
    )
    min_vcpus = field(
        Integer(0, _MAX_VCPUS),
        "The number of vCPUs that the environment keeps running even when it has no jobs.",
        default=0,
        api="computeResources.minvCpus",
        update=UpdateCall(UPDATE_OPERATION),
        applies=_is_ec2,
    )
    unmanaged_vcpus = field(
        Integer(0, _MAX_VCPUS),
        "The number of vCPUs that fair-share scheduling assumes the environment has.",
        default=4,
        create="unmanagedvCpus",
        read=ResponsePath("unmanagedvCpus", if_absent=lambda _: 0),
        update=UpdateCall(UPDATE_OPERATION),
        applies=lambda model: not _is_managed(model),
    )
    subnets = field(
        set_of(Text()),
        "The subnets of `vpc` that the environment's jobs run in.",
        default=[],
        api="computeResources.subnets",
        used_by_running_work=True,
        update=UpdateCall(UPDATE_OPERATION),
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=_is_fargate_or_ec2,
        aws_chooses_if_unset=True,
        argument="vpc_subnets",
    )
    security_groups = field(
        set_of(Text()),
        "The security groups of the environment's jobs.",
        default=[],
        api="computeResources.securityGroupIds",
        used_by_running_work=True,
        update=UpdateCall(UPDATE_OPERATION),
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=_is_fargate_or_ec2,
        aws_chooses_if_unset=True,
    )
    instance_types = field(
        set_of(INSTANCE_TYPE, minimum=1),
        _INSTANCE_TYPES_DOC,
        default=["default_x86_64"],
        api="computeResources.instanceTypes",
        update=UpdateCall(UPDATE_OPERATION),
        replaces=_IF_INSTANCES_IMMUTABLE,
        to_python_code=repr,
        applies=lambda model: _is_ec2(model) and model.ordered_instance_types is None,
    )
    # This field repeats `instance_types` in declared order, for the allocation strategies that use the order.
    ordered_instance_types = field(
        ListOf(INSTANCE_TYPE, minimum=1),
        _INSTANCE_TYPES_DOC,
        api="computeResources.instanceTypes",
        update=UpdateCall(UPDATE_OPERATION),
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=lambda model: _is_ec2(model) and model.ordered_instance_types is not None,
        aws_chooses_if_unset=True,
        argument="instance_types",
    )
    allocation_strategy = field(
        one_of(*ALLOCATION_STRATEGIES),
        "How Batch chooses among the instance types when it adds capacity.",
        create="computeResources.allocationStrategy",
        read=ResponsePath("computeResources.allocationStrategy", if_absent=_default_allocation_strategy),
        update=UpdateCall(UPDATE_OPERATION),
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=_is_ec2,
    )
    spot_bid_percentage = field(
        Integer(1, 100),
        "The highest Spot price to pay, as a percentage of the on-demand price.",
        default=100,
        create="computeResources.bidPercentage",
        read=ResponsePath("computeResources.bidPercentage", parse=lambda percentage: percentage or None),
        update=UpdateCall(UPDATE_OPERATION),
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=lambda model: _is_ec2(model) and model.spot,
    )
    spot_fleet_role = field(
        ROLE_ARN,
        "The IAM role with which Spot Fleet launches and tags the instances.",
        api="computeResources.spotIamFleetRole",
        used_by_running_work=True,
        update=REPLACES,
        applies=_is_ec2,
        aws_chooses_if_unset=True,
        inheritable=False,
    )
    launch_template = field(
        Record(LaunchTemplate),
        "The EC2 launch template that Batch starts the instances from.",
        create=_LAUNCH_TEMPLATE_PATH,
        read=ResponsePath(_LAUNCH_TEMPLATE_PATH, parse=_template_if_identified),
        update=UpdateCall(UPDATE_OPERATION, overwrites=_LAUNCH_TEMPLATE_PATH),
        reset={"launchTemplateId": ""},
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=_is_ec2,
    )
    launch_template_overrides = field(
        set_of(Record(LaunchTemplateOverride), maximum=10, minimum=1),
        "The launch templates that take the place of `launch_template` for some instance types.",
        api=f"{_LAUNCH_TEMPLATE_PATH}.overrides",
        update=UpdateCall(UPDATE_OPERATION, overwrites=_LAUNCH_TEMPLATE_PATH),
        reset=[],
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=_has_launch_template,
        aws_chooses_if_unset=True,
        aws_default=unset,
    )
    userdata_type = field(
        records.USERDATA_TYPE,
        "How a custom AMI that starts from `launch_template` joins the EKS cluster.",
        api=f"{_LAUNCH_TEMPLATE_PATH}.userdataType",
        update=UpdateCall(UPDATE_OPERATION, overwrites=_LAUNCH_TEMPLATE_PATH),
        reset="EKS_BOOTSTRAP_SH",
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=_has_launch_template,
        normalizer=records.normalize_userdata_type,
        aws_chooses_if_unset=True,
        aws_default=unset,
    )
    image_type = field(
        one_of(*records.ECS_IMAGE_TYPES),
        "The kind of machine image that the instances run.",
        default=ECS_IMAGE,
        api="computeResources.ec2Configuration[0].imageType",
        update=UpdateCall(UPDATE_OPERATION),
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=lambda model: _is_ec2(model) and not _is_on_eks(model) and model.images is None,
        aws_chooses_if_unset=True,
    )
    # An omitted `image_type` is chosen to suit the instances, but is hashed as the default, to avoid a replacement.
    image_type_is_declared = field(
        Boolean(),
        "Whether `image_type` holds even for instances with GPUs.",
        default=False,
        argument="",
        is_provider_option=True,
    )
    # If the stack declares no images, the module `images` chooses them.
    images = field(
        ListOf(Record(Image), maximum=2, minimum=1),
        "The machine images that the instances run, of which Batch picks the one that suits the instance type.",
        api="computeResources.ec2Configuration",
        update=UpdateCall(UPDATE_OPERATION, when=lambda model: model.images is not None),
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=_is_ec2,
        normalizer=lambda images: sorted(images, key=repr),
        aws_chooses_if_unset=True,
    )
    update_to_latest_image_version = field(
        Boolean(),
        "Whether an update that needs new instances also moves them to the latest version of Batch's image.",
        default=False,
        update=UpdateCall(UPDATE_OPERATION, "computeResources.updateToLatestImageVersion"),
        applies=_has_update_policy,
        write_only=True,
    )
    key_pair = field(
        Text(r".{1,255}", "the name of a key pair"),
        "The EC2 key pair for SSH to the instances.",
        api="computeResources.ec2KeyPair",
        update=UpdateCall(UPDATE_OPERATION),
        reset="",
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=_is_ec2,
        aws_chooses_if_unset=True,
        aws_default=unset,
    )
    placement_group = field(
        Text(r".{1,255}", "the name of a placement group"),
        "The EC2 placement group to launch the instances in, for multi-node jobs for example.",
        api="computeResources.placementGroup",
        update=UpdateCall(UPDATE_OPERATION),
        reset="",
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=_is_ec2,
        aws_chooses_if_unset=True,
        aws_default=unset,
    )
    min_scale_down_delay = field(
        Integer(20, 10080, "minutes"),
        "How long an instance keeps running after its last job, ready for the next.",
        create=_SCALE_DOWN_DELAY_PATH,
        read=ResponsePath(_SCALE_DOWN_DELAY_PATH, parse=lambda minutes: minutes or None),
        update=UpdateCall(UPDATE_OPERATION),
        reset=0,
        applies=_is_ec2,
        aws_default=unset,
    )
    instance_profile = field(
        Text(canonical=lambda profile: profile.rpartition("/")[2]),
        "The instance profile that gives the EC2 instances their `instance_role`.",
        api="computeResources.instanceRole",
        used_by_running_work=True,
        update=UpdateCall(UPDATE_OPERATION),
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=_is_ec2,
    )
    instance_tags = field(
        TAGS,
        "The tags to put on the environment's EC2 instances, for cost reports for example.",
        default={},
        api="computeResources.tags",
        update=UpdateCall(UPDATE_OPERATION),
        replaces=_IF_INSTANCES_IMMUTABLE,
        applies=_is_ec2,
        aws_chooses_if_unset=True,
    )
    # The create call has no update policy, so the policy is sent when it differs and with each infrastructure update.
    terminate_on_update = field(
        Boolean(),
        "Whether running jobs are ended at once when an update needs new instances.",
        default=False,
        read="updatePolicy.terminateJobsOnUpdate",
        ignorable=False,
        update=UpdateCall(UPDATE_OPERATION, "updatePolicy.terminateJobsOnUpdate", overwrites="updatePolicy"),
        applies=_has_update_policy,
    )
    update_timeout = field(
        Integer(1, MAX_UPDATE_TIMEOUT_MINUTES, "minutes"),
        "How long an update that needs new instances waits for running jobs before it ends them.",
        aws_default=lambda _: MAX_UPDATE_TIMEOUT_MINUTES,
        ignorable=False,
        read="updatePolicy.jobExecutionTimeoutMinutes",
        update=UpdateCall(UPDATE_OPERATION, "updatePolicy.jobExecutionTimeoutMinutes", overwrites="updatePolicy"),
        applies=_has_update_policy,
    )
    container_insights = field(
        one_of("ENABLED", "ENHANCED", "DISABLED"),
        "The level of CloudWatch Container Insights for the environment's jobs.",
        api="ecsSettings.containerInsights",
        update=UpdateCall(UPDATE_OPERATION),
        applies=lambda model: not _is_on_eks(model),
        aws_default=lambda _: "DISABLED",
    )
    context = field(
        Text(),
        "The value of Batch's reserved `context` member, if AWS has given you one.",
        api="context",
        update=UpdateCall(UPDATE_OPERATION),
        reset="",
        aws_default=unset,
    )
    eks_cluster = field(
        Text(r"arn:[^:]+:eks:[^:]*:[0-9]+:cluster/.+", "the ARN of an EKS cluster"),
        "The EKS cluster that the instances join, and that runs the jobs as pods.",
        api="eksConfiguration.eksClusterArn",
        update=REPLACES,
    )
    kubernetes_namespace = field(
        Text(
            r"(?!default$|kube-)[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?",
            "up to 63 lower-case letters, digits and inner hyphens, and neither default nor begin with kube-",
        ),
        "The Kubernetes namespace in which Batch manages the pods.",
        api="eksConfiguration.kubernetesNamespace",
        update=REPLACES,
    )
    access_entry = field(
        one_of("ENABLED", "DISABLED", "INHERIT_FROM_CLUSTER"),
        "Whether Batch keeps an access entry for itself on the EKS cluster.",
        api="eksConfiguration.accessEntry.desiredState",
        update=UpdateCall(UPDATE_OPERATION),
        applies=_is_on_eks,
        normalizer=lambda state: None if state == "INHERIT_FROM_CLUSTER" else state,
        aws_default=lambda _: "INHERIT_FROM_CLUSTER",
    )
    delete_job_queues = field(
        Boolean(),
        "Whether deleting the environment also deletes the job queues that are still attached to it.",
        default=False,
        is_provider_option=True,
    )
    restore_service_role = field(
        Boolean(),
        "Whether deleting the environment first re-creates its `service_role` if that role is gone.",
        default=False,
        is_provider_option=True,
    )
    groups_from_template = field(
        Boolean(),
        "Whether no security group is sent if the launch template has its own groups or network interfaces.",
        default=False,
        argument="",
        is_provider_option=True,
    )
    kept_while_adopted = field(
        set_of(Text()),
        "The fields in which an adoptee keeps its own values.",
        default=[],
        argument="",
        is_provider_option=True,
    )
    restore_boundary = field(
        Text(), "The permissions boundary of a restored service role.", argument="", is_provider_option=True
    )
    tags = tags_field(RequestPath("tags"), ResponsePath("tags"))

    def is_left_at_default(self, name: str) -> bool:
        usual_strategy = "SPOT_PRICE_CAPACITY_OPTIMIZED" if self.spot else "BEST_FIT_PROGRESSIVE"
        return super().is_left_at_default(name) or (name, self[name]) == ("allocation_strategy", usual_strategy)

    @property
    def declares_image_type(self) -> bool:
        return self.image_type_is_declared or self.image_type != ECS_IMAGE

    @property
    def has_custom_service_role(self) -> bool:
        return is_custom_service_role(self.service_role)

    @property
    def has_immutable_instances(self) -> bool:
        """Whether this is an EC2 environment whose instance settings Batch cannot update."""
        return instances_are_immutable(self.capacity, self.service_role, self.allocation_strategy)
