"""Validates the computeResources of a compute environment, and fills in the defaults that Batch returns."""

from cdk_settle_testing.batch import launching, managed_instances
from cdk_settle_testing.batch.state import check_choice, refused
from cdk_settle_testing.core.records import Doc

_FARGATE_TYPES = ("FARGATE", "FARGATE_SPOT")
_FARGATE_FIELDS = {"maxvCpus", "subnets", "securityGroupIds"}
_SCALING_FIELDS = {"minvCpus", "maxvCpus", "desiredvCpus", "scalingPolicy"}
_STRATEGIES = (
    *("BEST_FIT", "BEST_FIT_PROGRESSIVE", "BEST_FIT_PROGRESSIVE_ORDERED"),
    *("SPOT_CAPACITY_OPTIMIZED", "SPOT_PRICE_CAPACITY_OPTIMIZED", "SPOT_CAPACITY_OPTIMIZED_PRIORITIZED"),
)


def created(resources: Doc, *, on_eks: bool) -> Doc:
    check_choice(resources, "type", "EC2", "SPOT", *_FARGATE_TYPES, managed_instances.TYPE)
    if resources["type"] == managed_instances.TYPE:
        return managed_instances.checked(resources)
    if resources["type"] in _FARGATE_TYPES:
        _refuse_ec2_fields(set(resources) - {"type"})
        return _checked({"instanceTypes": [], "tags": {}, "ec2Configuration": [], **resources})
    if "minvCpus" not in resources:
        raise refused("Resource minvCpus is required.")
    if "desiredvCpus" in resources:
        _check_desired(resources)
    return _checked({"desiredvCpus": 0, "securityGroupIds": [], "tags": {}, **resources}, on_eks=on_eks)


def updated(present: Doc, change: Doc, *, linked_role: bool, on_eks: bool) -> Doc:
    if present["type"] == managed_instances.TYPE:
        return managed_instances.updated(present, change)
    if present["type"] in _FARGATE_TYPES:
        _refuse_ec2_fields(set(change))
        return _checked({**present, **{field: value for field, value in change.items() if value != []}})
    if infrastructure := ", ".join(sorted(set(change) - _SCALING_FIELDS)):
        if not linked_role:
            raise refused(
                f"Fields {infrastructure} can be updated only for a Compute Environment "
                "having a Batch Service Linked Role."
            )
        if "BEST_FIT" in (present.get("allocationStrategy", "BEST_FIT"), change.get("allocationStrategy")):
            raise refused(f"Fields {infrastructure} cannot be updated with the BEST_FIT allocation strategy.")
    check_choice(change, "type", "EC2", "SPOT")
    # An empty string removes a setting.
    resources = {field: value for field, value in {**present, **change}.items() if value != ""}
    # Without this flag, an update keeps the AMI that the instances have (API reference, ComputeResourceUpdate).
    if resources.pop("updateToLatestImageVersion", False):
        launching.set_image_status(resources, "LATEST")
    template = resources.get("launchTemplate", {})
    if "" in (template.get("launchTemplateId"), template.get("launchTemplateName")):
        del resources["launchTemplate"]
    # Batch rejects maxvCpus below desiredvCpus (github.com/ASFHyP3/hyp3/issues/2965). The message is an assumption.
    if change.get("maxvCpus", present["desiredvCpus"]) < present["desiredvCpus"]:
        raise refused("desiredvCpus should be between minvCpus and maxvCpus.")
    if "desiredvCpus" in change:
        _check_desired(resources)
        if change["desiredvCpus"] < present["desiredvCpus"]:
            raise refused("Manually scaling down compute environment is not supported.")
    return _checked(resources, on_eks=on_eks)


def replaces_instances(present: Doc, change: Doc) -> bool:
    """Return whether the change is an infrastructure update, which replaces the environment's instances."""
    return present.get("type") in ("EC2", "SPOT") and bool(set(change) - _SCALING_FIELDS)


def _refuse_ec2_fields(fields: set[str]) -> None:
    if extra := sorted(fields - _FARGATE_FIELDS):
        raise refused(f"{', '.join(extra)} is not applicable for Fargate.")


def _check_desired(resources: Doc) -> None:
    if not resources["minvCpus"] <= resources["desiredvCpus"] <= resources["maxvCpus"]:
        raise refused("desiredvCpus should be between minvCpus and maxvCpus.")


def _checked(resources: Doc, *, on_eks: bool = False) -> Doc:
    if not resources.get("subnets"):
        raise refused("Resource subnets are required.")
    if not resources.get("securityGroupIds") and "launchTemplate" not in resources:
        raise refused("Resource securityGroupIds are required.")
    if not 0 <= resources.get("minvCpus", 0) <= resources["maxvCpus"]:
        raise refused("maxvCpus should be greater than or equal to minvCpus, and neither can be negative.")
    if resources["type"] not in _FARGATE_TYPES:
        return _checked_ec2(resources, on_eks)
    if len(resources["subnets"]) > 16 or len(resources["securityGroupIds"]) > 5:
        raise refused("Fargate compute resources can have at most 16 subnets and 5 security groups.")
    return resources


def _checked_ec2(resources: Doc, on_eks: bool) -> Doc:
    if extra := sorted(resources.keys() & managed_instances.ONLY_HERE):
        raise refused(f"{', '.join(extra)} is only valid for {managed_instances.TYPE}.")
    for field in ("instanceRole", "instanceTypes"):
        if not resources.get(field):
            raise refused(f"Resource {field} is required.")
    check_choice(resources, "allocationStrategy", *_STRATEGIES)
    strategy = resources.get("allocationStrategy", "BEST_FIT")
    if resources["type"] == "EC2" and strategy.startswith("SPOT_"):
        raise refused(f"The allocation strategy {strategy} is only available for SPOT compute resources.")
    if resources["type"] == "SPOT" and strategy == "BEST_FIT_PROGRESSIVE_ORDERED":
        raise refused(f"The allocation strategy {strategy} is only available for EC2 compute resources.")
    if resources["type"] == "SPOT" and strategy == "BEST_FIT" and "spotIamFleetRole" not in resources:
        raise refused("Resource spotIamFleetRole is required for SPOT with the BEST_FIT allocation strategy.")
    if not 0 <= resources.get("bidPercentage", 0) <= 100:
        raise refused("bidPercentage should be between 0 and 100.")
    delay = resources.get("scalingPolicy", {}).get("minScaleDownDelayMinutes", 0)
    if delay and not 20 <= delay <= 10080:
        raise refused("minScaleDownDelayMinutes should be 0, or between 20 and 10080.")
    if "launchTemplate" in resources:
        launching.check_template(resources["launchTemplate"], resources["instanceTypes"])
    return {**resources, "ec2Configuration": launching.images(resources.get("ec2Configuration", []), on_eks=on_eks)}
