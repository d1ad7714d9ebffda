"""Validates compute resources of the type ECS_MANAGED_INSTANCES.

The sources are the API reference, and "Compute environments on Amazon ECS Managed Instances" in the Batch user guide.
"""

from cdk_settle_testing.batch.state import check_choice, refused
from cdk_settle_testing.core.records import Doc

TYPE = "ECS_MANAGED_INSTANCES"
ONLY_HERE = {"managedInstancesProvider", "capacityTags"}


def checked(resources: Doc) -> Doc:
    if extra := sorted(resources.keys() - {"type", "maxvCpus", *ONLY_HERE}):
        raise refused(f"{', '.join(extra)} is not applicable for {TYPE}.")
    if not (provider := resources.get("managedInstancesProvider")):
        raise refused(f"managedInstancesProvider is required for {TYPE}.")
    if not 1 <= len(resources.get("capacityTags", ["absent"])) <= 50:
        raise refused("capacityTags must have between 1 and 50 entries.")
    if not -1 <= provider.get("infrastructureOptimization", {}).get("scaleInAfter", 0) <= 3600:
        raise refused("scaleInAfter must be -1, or between 0 and 3600.")
    template = provider["instanceLaunchTemplate"]
    if not all(template["networkConfiguration"].values()):
        raise refused("networkConfiguration needs subnets and securityGroups.")
    check_choice(provider, "propagateTags", "CAPACITY_PROVIDER", "NONE")
    check_choice(template, "capacityOptionType", "ON_DEMAND", "SPOT")
    check_choice(template, "monitoring", "BASIC", "DETAILED")
    preferences = ("RESERVATIONS_ONLY", "RESERVATIONS_FIRST", "RESERVATIONS_EXCLUDED")
    check_choice(template.get("capacityReservations", {}), "reservationPreference", *preferences)
    return resources


def updated(present: Doc, change: Doc) -> Doc:
    """Merge an update into the compute resources. A setting that the update leaves out keeps its value."""
    check_choice(change, "type", TYPE)
    held, sent = present["managedInstancesProvider"], change.get("managedInstancesProvider", {})
    template = _merged(held["instanceLaunchTemplate"], sent.get("instanceLaunchTemplate", {}))
    provider = _merged(held, {**sent, "instanceLaunchTemplate": template})
    return checked({**present, **change, "managedInstancesProvider": provider})


def references(resources: Doc) -> Doc:
    """Return the subnets, security groups and instance profile under the keys that EC2 compute resources use."""
    template = resources["managedInstancesProvider"]["instanceLaunchTemplate"]
    network = template["networkConfiguration"]
    return {
        "subnets": network["subnets"],
        "securityGroupIds": network["securityGroups"],
        "instanceRole": template["ec2InstanceProfileArn"],
    }


def is_spot(resources: Doc) -> bool:
    return bool(resources["managedInstancesProvider"]["instanceLaunchTemplate"].get("capacityOptionType") == "SPOT")


def _merged(held: Doc, sent: Doc) -> Doc:
    # An empty structure is assumed to remove a setting, because the documentation gives no other way.
    return {name: value for name, value in {**held, **sent}.items() if value != {}}
