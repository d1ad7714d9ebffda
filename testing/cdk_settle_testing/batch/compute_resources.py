"""Validates the computeResources of a compute environment, and fills in the defaults that Batch returns."""

from cdk_settle_testing.batch import images_and_templates, managed_instances
from cdk_settle_testing.batch.state import client_exception, validate_enum_field
from cdk_settle_testing.core.records import JsonDict

_FARGATE_COMPUTE_TYPES = ("FARGATE", "FARGATE_SPOT")
_FIELDS_ALLOWED_FOR_FARGATE = {"maxvCpus", "subnets", "securityGroupIds"}
_VCPU_SCALING_FIELDS = {"minvCpus", "maxvCpus", "desiredvCpus", "scalingPolicy"}
_ALLOCATION_STRATEGIES = (
    *("BEST_FIT", "BEST_FIT_PROGRESSIVE", "BEST_FIT_PROGRESSIVE_ORDERED"),
    *("SPOT_CAPACITY_OPTIMIZED", "SPOT_PRICE_CAPACITY_OPTIMIZED", "SPOT_CAPACITY_OPTIMIZED_PRIORITIZED"),
)


def compute_resources_after_create(resources: JsonDict, *, on_eks: bool) -> JsonDict:
    validate_enum_field(
        resources, "type", "EC2", "SPOT", *_FARGATE_COMPUTE_TYPES, managed_instances.MANAGED_INSTANCES_TYPE
    )
    if resources["type"] == managed_instances.MANAGED_INSTANCES_TYPE:
        return managed_instances.validate_managed_instances(resources)
    if resources["type"] in _FARGATE_COMPUTE_TYPES:
        _reject_ec2_fields_for_fargate(set(resources) - {"type"})
        return _validate_compute_resources({"instanceTypes": [], "tags": {}, "ec2Configuration": [], **resources})
    if "minvCpus" not in resources:
        raise client_exception("Resource minvCpus is required.")
    if "desiredvCpus" in resources:
        _check_desired_vcpus_in_range(resources)
    return _validate_compute_resources(
        {"desiredvCpus": 0, "securityGroupIds": [], "tags": {}, **resources}, on_eks=on_eks
    )


def compute_resources_after_update(present: JsonDict, change: JsonDict, *, linked_role: bool, on_eks: bool) -> JsonDict:
    if present["type"] == managed_instances.MANAGED_INSTANCES_TYPE:
        return managed_instances.managed_instances_after_update(present, change)
    if present["type"] in _FARGATE_COMPUTE_TYPES:
        _reject_ec2_fields_for_fargate(set(change))
        return _validate_compute_resources(
            {**present, **{field: value for field, value in change.items() if value != []}}
        )
    if infrastructure := ", ".join(sorted(set(change) - _VCPU_SCALING_FIELDS)):
        if not linked_role:
            raise client_exception(
                f"Fields {infrastructure} can be updated only for a Compute Environment "
                "having a Batch Service Linked Role."
            )
        if "BEST_FIT" in (present.get("allocationStrategy", "BEST_FIT"), change.get("allocationStrategy")):
            raise client_exception(f"Fields {infrastructure} cannot be updated with the BEST_FIT allocation strategy.")
    validate_enum_field(change, "type", "EC2", "SPOT")
    # An empty string in an update removes that setting from the compute resources.
    resources = {field: value for field, value in {**present, **change}.items() if value != ""}
    # An update keeps the current AMI unless it sets updateToLatestImageVersion (Batch API reference).
    if resources.pop("updateToLatestImageVersion", False):
        images_and_templates.set_batch_image_status(resources, "LATEST")
    template = resources.get("launchTemplate", {})
    if "" in (template.get("launchTemplateId"), template.get("launchTemplateName")):
        del resources["launchTemplate"]
    # Batch rejects maxvCpus below desiredvCpus (github.com/ASFHyP3/hyp3/issues/2965). The error text is a guess.
    if change.get("maxvCpus", present["desiredvCpus"]) < present["desiredvCpus"]:
        raise client_exception("desiredvCpus should be between minvCpus and maxvCpus.")
    if "desiredvCpus" in change:
        _check_desired_vcpus_in_range(resources)
        if change["desiredvCpus"] < present["desiredvCpus"]:
            raise client_exception("Manually scaling down compute environment is not supported.")
    return _validate_compute_resources(resources, on_eks=on_eks)


def update_replaces_instances(present: JsonDict, change: JsonDict) -> bool:
    """Return whether the change is an infrastructure update, which replaces the environment's instances."""
    return present.get("type") in ("EC2", "SPOT") and bool(set(change) - _VCPU_SCALING_FIELDS)


def _reject_ec2_fields_for_fargate(fields: set[str]) -> None:
    if extra := sorted(fields - _FIELDS_ALLOWED_FOR_FARGATE):
        raise client_exception(f"{', '.join(extra)} is not applicable for Fargate.")


def _check_desired_vcpus_in_range(resources: JsonDict) -> None:
    if not resources["minvCpus"] <= resources["desiredvCpus"] <= resources["maxvCpus"]:
        raise client_exception("desiredvCpus should be between minvCpus and maxvCpus.")


def _validate_compute_resources(resources: JsonDict, *, on_eks: bool = False) -> JsonDict:
    if not resources.get("subnets"):
        raise client_exception("Resource subnets are required.")
    if not resources.get("securityGroupIds") and "launchTemplate" not in resources:
        raise client_exception("Resource securityGroupIds are required.")
    if not 0 <= resources.get("minvCpus", 0) <= resources["maxvCpus"]:
        raise client_exception("maxvCpus should be greater than or equal to minvCpus, and neither can be negative.")
    if resources["type"] not in _FARGATE_COMPUTE_TYPES:
        return _validate_ec2_compute_resources(resources, on_eks)
    if len(resources["subnets"]) > 16 or len(resources["securityGroupIds"]) > 5:
        raise client_exception("Fargate compute resources can have at most 16 subnets and 5 security groups.")
    return resources


def _validate_ec2_compute_resources(resources: JsonDict, on_eks: bool) -> JsonDict:
    if extra := sorted(resources.keys() & managed_instances.MANAGED_INSTANCES_ONLY_FIELDS):
        raise client_exception(f"{', '.join(extra)} is only valid for {managed_instances.MANAGED_INSTANCES_TYPE}.")
    for field in ("instanceRole", "instanceTypes"):
        if not resources.get(field):
            raise client_exception(f"Resource {field} is required.")
    validate_enum_field(resources, "allocationStrategy", *_ALLOCATION_STRATEGIES)
    strategy = resources.get("allocationStrategy", "BEST_FIT")
    if resources["type"] == "EC2" and strategy.startswith("SPOT_"):
        raise client_exception(f"The allocation strategy {strategy} is only available for SPOT compute resources.")
    if resources["type"] == "SPOT" and strategy == "BEST_FIT_PROGRESSIVE_ORDERED":
        raise client_exception(f"The allocation strategy {strategy} is only available for EC2 compute resources.")
    if resources["type"] == "SPOT" and strategy == "BEST_FIT" and "spotIamFleetRole" not in resources:
        raise client_exception("Resource spotIamFleetRole is required for SPOT with the BEST_FIT allocation strategy.")
    if not 0 <= resources.get("bidPercentage", 0) <= 100:
        raise client_exception("bidPercentage should be between 0 and 100.")
    delay = resources.get("scalingPolicy", {}).get("minScaleDownDelayMinutes", 0)
    if delay and not 20 <= delay <= 10080:
        raise client_exception("minScaleDownDelayMinutes should be 0, or between 20 and 10080.")
    if "launchTemplate" in resources:
        images_and_templates.validate_launch_template(resources["launchTemplate"], resources["instanceTypes"])
    return {
        **resources,
        "ec2Configuration": images_and_templates.validate_ec2_configuration(
            resources.get("ec2Configuration", []), on_eks=on_eks
        ),
    }
