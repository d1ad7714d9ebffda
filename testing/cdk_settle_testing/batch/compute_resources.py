"""Validates the computeResources of a compute environment, and fills in the defaults that Batch returns."""

from cdk_settle_testing.batch import images_and_templates, managed_instances
from cdk_settle_testing.batch.state import check_choice, client_error
from cdk_settle_testing.core.records import JsonDict

_FARGATE_TYPES = ("FARGATE", "FARGATE_SPOT")
_FARGATE_FIELDS = {"maxvCpus", "subnets", "securityGroupIds"}
_SCALING_FIELDS = {"minvCpus", "maxvCpus", "desiredvCpus", "scalingPolicy"}
_ALLOCATION_STRATEGIES = (
    *("BEST_FIT", "BEST_FIT_PROGRESSIVE", "BEST_FIT_PROGRESSIVE_ORDERED"),
    *("SPOT_CAPACITY_OPTIMIZED", "SPOT_PRICE_CAPACITY_OPTIMIZED", "SPOT_CAPACITY_OPTIMIZED_PRIORITIZED"),
)


def after_create(resources: JsonDict, *, on_eks: bool) -> JsonDict:
    check_choice(resources, "type", "EC2", "SPOT", *_FARGATE_TYPES, managed_instances.TYPE)
    if resources["type"] == managed_instances.TYPE:
        return managed_instances.validated(resources)
    if resources["type"] in _FARGATE_TYPES:
        _refuse_ec2_fields(set(resources) - {"type"})
        return _validated({"instanceTypes": [], "tags": {}, "ec2Configuration": [], **resources})
    if "minvCpus" not in resources:
        raise client_error("Resource minvCpus is required.")
    if "desiredvCpus" in resources:
        _check_desired_vcpus(resources)
    return _validated({"desiredvCpus": 0, "securityGroupIds": [], "tags": {}, **resources}, on_eks=on_eks)


def after_update(present: JsonDict, change: JsonDict, *, linked_role: bool, on_eks: bool) -> JsonDict:
    if present["type"] == managed_instances.TYPE:
        return managed_instances.after_update(present, change)
    if present["type"] in _FARGATE_TYPES:
        _refuse_ec2_fields(set(change))
        return _validated({**present, **{field: value for field, value in change.items() if value != []}})
    if infrastructure := ", ".join(sorted(set(change) - _SCALING_FIELDS)):
        if not linked_role:
            raise client_error(
                f"Fields {infrastructure} can be updated only for a Compute Environment "
                "having a Batch Service Linked Role."
            )
        if "BEST_FIT" in (present.get("allocationStrategy", "BEST_FIT"), change.get("allocationStrategy")):
            raise client_error(f"Fields {infrastructure} cannot be updated with the BEST_FIT allocation strategy.")
    check_choice(change, "type", "EC2", "SPOT")
    # An empty string removes a setting.
    resources = {field: value for field, value in {**present, **change}.items() if value != ""}
    # Without this flag, an update keeps the AMI that the instances have (API reference, ComputeResourceUpdate).
    if resources.pop("updateToLatestImageVersion", False):
        images_and_templates.set_image_status(resources, "LATEST")
    template = resources.get("launchTemplate", {})
    if "" in (template.get("launchTemplateId"), template.get("launchTemplateName")):
        del resources["launchTemplate"]
    # Batch rejects maxvCpus below desiredvCpus (github.com/ASFHyP3/hyp3/issues/2965). The message is an assumption.
    if change.get("maxvCpus", present["desiredvCpus"]) < present["desiredvCpus"]:
        raise client_error("desiredvCpus should be between minvCpus and maxvCpus.")
    if "desiredvCpus" in change:
        _check_desired_vcpus(resources)
        if change["desiredvCpus"] < present["desiredvCpus"]:
            raise client_error("Manually scaling down compute environment is not supported.")
    return _validated(resources, on_eks=on_eks)


def replaces_instances(present: JsonDict, change: JsonDict) -> bool:
    """Return whether the change is an infrastructure update, which replaces the environment's instances."""
    return present.get("type") in ("EC2", "SPOT") and bool(set(change) - _SCALING_FIELDS)


def _refuse_ec2_fields(fields: set[str]) -> None:
    if extra := sorted(fields - _FARGATE_FIELDS):
        raise client_error(f"{', '.join(extra)} is not applicable for Fargate.")


def _check_desired_vcpus(resources: JsonDict) -> None:
    if not resources["minvCpus"] <= resources["desiredvCpus"] <= resources["maxvCpus"]:
        raise client_error("desiredvCpus should be between minvCpus and maxvCpus.")


def _validated(resources: JsonDict, *, on_eks: bool = False) -> JsonDict:
    if not resources.get("subnets"):
        raise client_error("Resource subnets are required.")
    if not resources.get("securityGroupIds") and "launchTemplate" not in resources:
        raise client_error("Resource securityGroupIds are required.")
    if not 0 <= resources.get("minvCpus", 0) <= resources["maxvCpus"]:
        raise client_error("maxvCpus should be greater than or equal to minvCpus, and neither can be negative.")
    if resources["type"] not in _FARGATE_TYPES:
        return _validated_ec2(resources, on_eks)
    if len(resources["subnets"]) > 16 or len(resources["securityGroupIds"]) > 5:
        raise client_error("Fargate compute resources can have at most 16 subnets and 5 security groups.")
    return resources


def _validated_ec2(resources: JsonDict, on_eks: bool) -> JsonDict:
    if extra := sorted(resources.keys() & managed_instances.EXCLUSIVE_FIELDS):
        raise client_error(f"{', '.join(extra)} is only valid for {managed_instances.TYPE}.")
    for field in ("instanceRole", "instanceTypes"):
        if not resources.get(field):
            raise client_error(f"Resource {field} is required.")
    check_choice(resources, "allocationStrategy", *_ALLOCATION_STRATEGIES)
    strategy = resources.get("allocationStrategy", "BEST_FIT")
    if resources["type"] == "EC2" and strategy.startswith("SPOT_"):
        raise client_error(f"The allocation strategy {strategy} is only available for SPOT compute resources.")
    if resources["type"] == "SPOT" and strategy == "BEST_FIT_PROGRESSIVE_ORDERED":
        raise client_error(f"The allocation strategy {strategy} is only available for EC2 compute resources.")
    if resources["type"] == "SPOT" and strategy == "BEST_FIT" and "spotIamFleetRole" not in resources:
        raise client_error("Resource spotIamFleetRole is required for SPOT with the BEST_FIT allocation strategy.")
    if not 0 <= resources.get("bidPercentage", 0) <= 100:
        raise client_error("bidPercentage should be between 0 and 100.")
    delay = resources.get("scalingPolicy", {}).get("minScaleDownDelayMinutes", 0)
    if delay and not 20 <= delay <= 10080:
        raise client_error("minScaleDownDelayMinutes should be 0, or between 20 and 10080.")
    if "launchTemplate" in resources:
        images_and_templates.check_template(resources["launchTemplate"], resources["instanceTypes"])
    return {
        **resources,
        "ec2Configuration": images_and_templates.validated_ec2_configuration(
            resources.get("ec2Configuration", []), on_eks=on_eks
        ),
    }
