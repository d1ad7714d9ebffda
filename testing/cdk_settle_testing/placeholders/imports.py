"""Creates the network and IAM resources that a resource refers to, if the account has never had them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import partial

from botocore.exceptions import ClientError

from cdk_settle_testing.cloud import Cloud
from cdk_settle_testing.cloudformation.records import StackResource
from cdk_settle_testing.iam.access import IamAuthorizer
from cdk_settle_testing.placeholders.references import (
    IAM_ROLE_TYPE,
    INSTANCE_PROFILE_TYPE,
    LAUNCH_TEMPLATE_TYPE,
    MANAGED_POLICY_TYPE,
    SECURITY_GROUP_TYPE,
    SUBNET_TYPE,
    VPC_TYPE,
    find_referenced_resources,
)

_ALLOW_ALL_POLICY = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}


class ImportedResourceCreator:
    def __init__(self, cloud: Cloud, access: IamAuthorizer) -> None:
        self._cloud = cloud
        self._access = access
        self._seen: set[tuple[str, str]] = set()
        self._roles: set[str] = set()

    def create_missing(self, resource: StackResource) -> Iterator[tuple[str, str]]:
        """Create the network and IAM resources that are referred to but missing, and yield each type and name.

        A resource that was deleted is not created again.
        """
        network = self._cloud.imported_network
        of_services = [one for service in self._cloud.services.values() for one in service.placeholder_resource_types]
        creators: dict[str, Callable[[str], bool]] = {
            VPC_TYPE: network.add_vpc,
            SUBNET_TYPE: network.add_subnet,
            SECURITY_GROUP_TYPE: network.add_security_group,
            LAUNCH_TEMPLATE_TYPE: network.add_launch_template,
            IAM_ROLE_TYPE: self._add_role,
            INSTANCE_PROFILE_TYPE: self._add_instance_profile,
            MANAGED_POLICY_TYPE: self._add_managed_policy,
            **{one.name: partial(_try_create_resource, one.create, self._cloud) for one in of_services},
        }
        for type_name, name in find_referenced_resources(resource.type, resource.properties, of_services):
            if isinstance(name, str) and (type_name, name) not in self._seen:
                self._seen.add((type_name, name))
                if creators[type_name](name):
                    yield type_name, name

    def _add_role(self, name_or_arn: str) -> bool:
        path, name = _split_iam_path_and_name(name_or_arn)
        if name in self._roles and path != "/":
            # The role was made up earlier from its name alone, so give it the path from its ARN now.
            self._cloud.change_role_path(name, path)
        trust = {"Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": "*"}}]}
        made = _try_create_resource(
            self._cloud.iam.create_role, RoleName=name, Path=path, AssumeRolePolicyDocument=json.dumps(trust)
        )
        self._roles.update([name] if made else [])
        return made

    def _add_instance_profile(self, name_or_arn: str) -> bool:
        path, name = _split_iam_path_and_name(name_or_arn)
        return _try_create_resource(self._cloud.iam.create_instance_profile, InstanceProfileName=name, Path=path)

    def _add_managed_policy(self, arn: str) -> bool:
        """Create a substitute for a missing managed policy. It allows everything, as the real policy is unknown."""
        if ":aws:policy/" in arn:
            return False
        path, name = _split_iam_path_and_name(arn)
        made = _try_create_resource(
            self._cloud.iam.create_policy, PolicyName=name, Path=path, PolicyDocument=json.dumps(_ALLOW_ALL_POLICY)
        )
        if made:
            self._access.put_policy(arn, [_ALLOW_ALL_POLICY], [])
        return made


def _split_iam_path_and_name(name_or_arn: str) -> tuple[str, str]:
    *folders, name = name_or_arn.split("/")
    return "/".join(["", *folders[1:], ""]), name


def _try_create_resource(create: Callable[..., object], *arguments: object, **request: str) -> bool:
    """Try to create a resource, and return whether it was created. Errors from the AWS API are ignored."""
    try:
        create(*arguments, **request)
    except ClientError:
        return False
    return True
