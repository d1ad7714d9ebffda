"""Validates compute resources of the type ECS_MANAGED_INSTANCES.

The sources are the API reference, and "Compute environments on Amazon ECS Managed Instances" in the Batch user guide.
"""

from cdk_settle_testing.batch.state import client_exception, validate_enum_field
from cdk_settle_testing.core.records import JsonDict

MANAGED_INSTANCES_TYPE = "ECS_MANAGED_INSTANCES"
MANAGED_INSTANCES_ONLY_FIELDS = {"managedInstancesProvider", "capacityTags"}


def validate_managed_instances(resources: JsonDict) -> JsonDict:
    if extra := sorted(resources.keys() - {"type", "maxvCpus", *MANAGED_INSTANCES_ONLY_FIELDS}):
        raise client_exception(f"{', '.join(extra)} is not applicable for {MANAGED_INSTANCES_TYPE}.")
    if not (provider := resources.get("managedInstancesProvider")):
        raise client_exception(f"managedInstancesProvider is required for {MANAGED_INSTANCES_TYPE}.")
    if not 1 <= len(resources.get("capacityTags", ["absent"])) <= 50:
        raise client_exception("capacityTags must have between 1 and 50 entries.")
    if not -1 <= provider.get("infrastructureOptimization", {}).get("scaleInAfter", 0) <= 3600:
        raise client_exception("scaleInAfter must be -1, or between 0 and 3600.")
    template = provider["instanceLaunchTemplate"]
    if not all(template["networkConfiguration"].values()):
        raise client_exception("networkConfiguration needs subnets and securityGroups.")
    validate_enum_field(provider, "propagateTags", "CAPACITY_PROVIDER", "NONE")
    validate_enum_field(template, "capacityOptionType", "ON_DEMAND", "SPOT")
    validate_enum_field(template, "monitoring", "BASIC", "DETAILED")
    preferences = ("RESERVATIONS_ONLY", "RESERVATIONS_FIRST", "RESERVATIONS_EXCLUDED")
    validate_enum_field(template.get("capacityReservations", {}), "reservationPreference", *preferences)
    return resources


def managed_instances_after_update(present: JsonDict, change: JsonDict) -> JsonDict:
    """Merge an update into ECS Managed Instances compute resources. An omitted setting keeps its value."""
    validate_enum_field(change, "type", MANAGED_INSTANCES_TYPE)
    held, sent = present["managedInstancesProvider"], change.get("managedInstancesProvider", {})
    template = _merge_settings_update(held["instanceLaunchTemplate"], sent.get("instanceLaunchTemplate", {}))
    provider = _merge_settings_update(held, {**sent, "instanceLaunchTemplate": template})
    return validate_managed_instances({**present, **change, "managedInstancesProvider": provider})


def network_and_instance_profile(resources: JsonDict) -> JsonDict:
    """Return the subnets, security groups and instance profile under the keys that EC2 compute resources use."""
    template = resources["managedInstancesProvider"]["instanceLaunchTemplate"]
    network = template["networkConfiguration"]
    return {
        "subnets": network["subnets"],
        "securityGroupIds": network["securityGroups"],
        "instanceRole": template["ec2InstanceProfileArn"],
    }


def uses_spot_capacity(resources: JsonDict) -> bool:
    return bool(resources["managedInstancesProvider"]["instanceLaunchTemplate"].get("capacityOptionType") == "SPOT")


def _merge_settings_update(held: JsonDict, sent: JsonDict) -> JsonDict:
    # An empty structure is assumed to remove a setting, because the documentation gives no other way.
    return {name: value for name, value in {**held, **sent}.items() if value != {}}
