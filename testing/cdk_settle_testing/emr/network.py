"""Validates the subnets and security groups of an EMR cluster, and adds the rules that EMR adds."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.neighbours import Rule
from cdk_settle_testing.core.records import Doc, pick
from cdk_settle_testing.emr.state import CLUSTER, TERMINATED, invalid

MANAGED = ("EmrManagedMasterSecurityGroup", "EmrManagedSlaveSecurityGroup", "ServiceAccessSecurityGroup")
_ADDITIONAL = ("AdditionalMasterSecurityGroups", "AdditionalSlaveSecurityGroups")
_SERVICE_PORT = (8443, 8443)
_CALL_HOME = (9443, 9443)


def survey(account: Account, instances: Doc) -> tuple[Doc, str | None]:
    """Return the cluster's Ec2InstanceAttributes, and any error in them that EMR reports only after the launch."""
    if "Ec2SubnetId" in instances and instances.get("Ec2SubnetIds"):
        raise invalid("Specify either Ec2SubnetId or Ec2SubnetIds, but not both.")
    subnet_ids = instances.get("Ec2SubnetIds") or list(pick(instances, "Ec2SubnetId").values())
    if len(subnet_ids) > 1 and not instances.get("InstanceFleets"):
        raise invalid("Multiple subnets can only be specified for a cluster with instance fleets.")
    placement = instances.get("Placement", {})
    zones = placement.get("AvailabilityZones") or list(pick(placement, "AvailabilityZone").values())
    if zones and subnet_ids:
        raise invalid("Specify either Availability Zones or subnets, but not both.")
    if "AvailabilityZones" in placement and not instances.get("InstanceFleets"):
        raise invalid("Multiple Availability Zones can only be specified for a cluster with instance fleets.")
    primary, core, service = (instances.get(field) for field in MANAGED)
    if bool(primary) != bool(core):
        raise invalid("If you specify a security group for master or slave instances, you must specify both.")
    attributes = {
        **pick(instances, "Ec2KeyName", *MANAGED, *_ADDITIONAL),
        "RequestedEc2SubnetIds": subnet_ids,
        "RequestedEc2AvailabilityZones": placement.get("AvailabilityZones", []),
        "Ec2AvailabilityZone": zones[0] if zones else f"{account.region}a",
    }
    public, vpcs = True, set()
    for subnet_id in reversed(subnet_ids):
        if not (subnet := account.neighbours.subnet(subnet_id)):
            raise invalid(f"The subnet ID '{subnet_id}' does not exist")
        attributes.update(Ec2SubnetId=subnet_id, Ec2AvailabilityZone=subnet.zone)
        public = not service if subnet.public is None else subnet.public
        vpcs.add(subnet.vpc_id)
    for group_id in groups_of(attributes):
        if not (vpc_id := account.neighbours.vpc_of_group(group_id)):
            return attributes, f"The security group '{group_id}' does not exist"
        vpcs.add(vpc_id)
    if not account.neighbours.are_one_network(vpcs):
        return attributes, "The security groups and subnets belong to different networks."
    if public and service:
        return attributes, "You cannot specify a ServiceAccessSecurityGroup for a cluster launched in public subnet."
    if not public and primary and not service:
        return attributes, (
            "You must also specify a ServiceAccessSecurityGroup if you use custom security groups "
            "when creating a cluster in a private subnet."
        )
    return attributes, _mistake_in_rules(account, attributes, public=public)


def _mistake_in_rules(account: Account, attributes: Doc, *, public: bool) -> str | None:
    """Return any error in the security groups' rules: a port that block public access forbids, or no rule for 9443."""
    for group in groups_of(attributes) if public else ():
        if ports := [one for one in account.neighbours.public_ports(group) if one != (22, 22)]:
            return (
                f"The EC2 Security Groups [{group}] contain one or more ingress rules to ports other than [22] "
                f"which allow public access: {ports}"
            )
    primary, _, service = (attributes.get(field, "") for field in MANAGED)
    rules = [Rule(service, primary, _CALL_HOME), Rule(primary, service, _CALL_HOME, egress=True)] if service else []
    for rule in rules:
        if not account.neighbours.allows(rule):
            return (
                f"The security group {rule.group} lacks an {'egress' if rule.egress else 'ingress'} rule for port 9443."
            )
    return None


def open_groups(account: Account, attributes: Doc) -> None:
    """Add the security group rules that EMR needs. EMR never removes these rules."""
    primary, core, service = (attributes.get(field) for field in MANAGED)
    nodes = [group for group in (primary, core) if group]
    for group in nodes:
        for peer in nodes:
            account.neighbours.authorize(Rule(group, peer))
        if service:
            account.neighbours.authorize(Rule(group, service, _SERVICE_PORT))
            account.neighbours.authorize(Rule(service, group, _SERVICE_PORT, egress=True))


def clusters_using_group(account: Account, group_id: str) -> list[str]:
    return [
        cluster.key
        for cluster in account.tables[CLUSTER].values()
        if cluster["status"] not in TERMINATED and group_id in groups_of(cluster["Ec2InstanceAttributes"])
    ]


def groups_of(attributes: Doc) -> list[str]:
    additional = [group for field in _ADDITIONAL for group in attributes.get(field, ())]
    return [*pick(attributes, *MANAGED).values(), *additional]
