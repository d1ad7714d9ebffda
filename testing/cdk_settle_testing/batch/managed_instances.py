"""Validates compute resources of the type ECS_MANAGED_INSTANCES.

The sources are the API reference, and "Compute environments on Amazon ECS Managed Instances" in the Batch user guide.
"""

from cdk_settle_testing.batch.state import check_choice, client_error
from cdk_settle_testing.core.records import JsonDict

TYPE = "ECS_MANAGED_INSTANCES"
EXCLUSIVE_FIELDS = {"managedInstancesProvider", "capacityTags"}


def validated(resources: JsonDict) -> JsonDict:
    if extra := sorted(resources.keys() - {"type", "maxvCpus", *EXCLUSIVE_FIELDS}):
        raise client_error(f"{', '.join(extra)} is not applicable for {TYPE}.")
    if not (provider := resources.get("managedInstancesProvider")):
        raise client_error(f"managedInstancesProvider is required for {TYPE}.")
    if not 1 <= len(resources.get("capacityTags", ["absent"])) <= 50:
        raise client_error("capacityTags must have between 1 and 50 entries.")
    if not -1 <= provider.get("infrastructureOptimization", {}).get("scaleInAfter", 0) <= 3600:
        raise client_error("scaleInAfter must be -1, or between 0 and 3600.")
    template = provider["instanceLaunchTemplate"]
    if not all(template["networkConfiguration"].values()):
        raise client_error("networkConfiguration needs subnets and securityGroups.")
    check_choice(provider, "propagateTags", "CAPACITY_PROVIDER", "NONE")
    check_choice(template, "capacityOptionType", "ON_DEMAND", "SPOT")
    check_choice(template, "monitoring", "BASIC", "DETAILED")
    preferences = ("RESERVATIONS_ONLY", "RESERVATIONS_FIRST", "RESERVATIONS_EXCLUDED")
    check_choice(template.get("capacityReservations", {}), "reservationPreference", *preferences)
    return resources


def after_update(present: JsonDict, change: JsonDict) -> JsonDict:
    """Merge an update into the compute resources. A setting that the update leaves out keeps its value."""
    check_choice(change, "type", TYPE)
    held, sent = present["managedInstancesProvider"], change.get("managedInstancesProvider", {})
    template = _merged(held["instanceLaunchTemplate"], sent.get("instanceLaunchTemplate", {}))
    provider = _merged(held, {**sent, "instanceLaunchTemplate": template})
    return validated({**present, **change, "managedInstancesProvider": provider})


def network_and_profile(resources: JsonDict) -> JsonDict:
    """Return the subnets, security groups and instance profile under the keys that EC2 compute resources use."""
    template = resources["managedInstancesProvider"]["instanceLaunchTemplate"]
    network = template["networkConfiguration"]
    return {
        "subnets": network["subnets"],
        "securityGroupIds": network["securityGroups"],
        "instanceRole": template["ec2InstanceProfileArn"],
    }


def is_spot(resources: JsonDict) -> bool:
    return bool(resources["managedInstancesProvider"]["instanceLaunchTemplate"].get("capacityOptionType") == "SPOT")


def _merged(held: JsonDict, sent: JsonDict) -> JsonDict:
    # An empty structure is assumed to remove a setting, because the documentation gives no other way.
    return {name: value for name, value in {**held, **sent}.items() if value != {}}
