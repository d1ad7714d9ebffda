"""EC2 and IAM in another emulator."""

from _thread import LockType
from typing import Any

from botocore.config import Config
from botocore.exceptions import ClientError

from cdk_settle_testing.api.clients import new_client
from cdk_settle_testing.core.neighbours import Rule, Subnet
from cdk_settle_testing.core.records import Doc


class HttpNeighbours:
    """Call it while holding `lock`, which it gives up for as long as it waits.

    The other emulator may itself be waiting for this one, so holding on would deadlock the two. Operations therefore
    do their look-ups before they check or change any state.
    """

    def __init__(self, url: str, region: str, lock: LockType) -> None:
        # A name too short to be valid is just one that does not exist.
        config = Config(
            parameter_validation=False,
            retries={"total_max_attempts": 2},
            connect_timeout=5,
            read_timeout=20,
            proxies={},
        )
        self._ec2 = new_client("ec2", region, config, endpoint_url=url)
        self._iam = new_client("iam", region, config, endpoint_url=url)
        self._lock = lock

    def role(self, name: str) -> Doc | None:
        return self._ask(self._iam.get_role, RoleName=name).get("Role")

    def instance_profile(self, name: str) -> Doc | None:
        return self._ask(self._iam.get_instance_profile, InstanceProfileName=name).get("InstanceProfile")

    def subnet(self, subnet_id: str) -> Subnet | None:
        subnets = self._ask(self._ec2.describe_subnets, SubnetIds=[subnet_id]).get("Subnets")
        if not subnets:
            return None
        vpc_id = subnets[0]["VpcId"]
        tables = [
            table for table in self._ask(self._ec2.describe_route_tables)["RouteTables"] if table["VpcId"] == vpc_id
        ]
        links = [(table, link) for table in tables for link in table.get("Associations", ())]
        own = [table for table, link in links if link.get("SubnetId") == subnet_id]
        tables = own or [table for table, link in links if link.get("Main")]
        routed = any(route.get("GatewayId", "").startswith("igw-") for table in tables for route in table["Routes"])
        return Subnet(vpc_id, subnets[0]["AvailabilityZone"], routed or subnets[0].get("DefaultForAz", False))

    def vpc_of_group(self, group_id: str) -> str | None:
        groups = self._ask(self._ec2.describe_security_groups, GroupIds=[group_id]).get("SecurityGroups")
        return groups[0]["VpcId"] if groups else None

    def launch_template_versions(self, template_id: str | None, name: str | None) -> int | None:
        which = {"LaunchTemplateIds": [template_id]} if template_id else {"LaunchTemplateNames": [name]}
        templates = self._ask(self._ec2.describe_launch_templates, **which).get("LaunchTemplates")
        return templates[0]["LatestVersionNumber"] if templates else None

    def authorize(self, rule: Rule) -> None:
        add = self._ec2.authorize_security_group_egress if rule.egress else self._ec2.authorize_security_group_ingress
        permission = {"IpProtocol": "tcp", "FromPort": rule.ports[0], "ToPort": rule.ports[1]}
        self._ask(add, GroupId=rule.group, IpPermissions=[{**permission, "UserIdGroupPairs": [{"GroupId": rule.peer}]}])

    def groups_referring_to(self, group_id: str) -> list[str]:
        return [
            group["GroupId"]
            for group in self._ask(self._ec2.describe_security_groups)["SecurityGroups"]
            if group["GroupId"] != group_id
            and any(
                pair.get("GroupId") == group_id
                for rule in group.get("IpPermissions", []) + group.get("IpPermissionsEgress", [])
                for pair in rule.get("UserIdGroupPairs", ())
            )
        ]

    def _ask(self, method: Any, **params: Any) -> Doc:
        """The response, which is empty when the thing is missing or the rule is there already."""
        self._lock.release()
        try:
            response: Doc = method(**params)
        except ClientError as error:
            code = error.response["Error"].get("Code", "")
            if not any(word in code for word in ("NotFound", "NoSuchEntity", "Malformed", "Duplicate")):
                raise
            return {}
        finally:
            self._lock.acquire()
        return response
