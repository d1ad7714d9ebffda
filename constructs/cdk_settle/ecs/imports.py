"""Imports ECS clusters that are declared elsewhere, through aws-cdk-lib's own methods, after checking the arguments."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from aws_cdk import aws_ecs as ecs
from constructs import Construct

from cdk_settle_handlers.kinds.ecs_cluster.model import EcsClusterModel
from cdk_settle_handlers.model.types import PropertyLocation

from ..props.cdk_errors import explain_cdk_error
from ..props.errors import prefix_errors_with_construct_path
from ..props.tokens import is_cdk_token, replace_tokens_with_unknown
from ..props.type_checks import check_prop_type
from .checks import check_required_prop_type, reject_unknown_struct_fields


def import_cluster_by_arn(scope: Construct, id: str, cluster_arn: str) -> ecs.ICluster:
    with prefix_errors_with_construct_path(scope, id):
        _check_cluster_arn_format(cluster_arn)
    return ecs.Cluster.from_cluster_arn(scope, id, cluster_arn)


def import_cluster_by_attributes(scope: Construct, id: str, attributes: Mapping[str, Any]) -> ecs.ICluster:
    from aws_cdk import aws_ec2 as ec2

    with prefix_errors_with_construct_path(scope, id):
        reject_unknown_struct_fields(attributes, ecs.ClusterAttributes)
        check_required_prop_type("cluster_name", attributes["cluster_name"], str)
        EcsClusterModel.cluster_name.type.decode(
            replace_tokens_with_unknown(attributes["cluster_name"]), PropertyLocation("cluster_name")
        )
        check_required_prop_type("vpc", attributes["vpc"], ec2.IVpc)
        check_prop_type("security_groups", attributes.get("security_groups"), [ec2.ISecurityGroup])
        if attributes.get("cluster_arn") is not None:
            _check_cluster_arn_format(attributes["cluster_arn"])
        with explain_cdk_error("aws-cdk-lib refuses the attributes"):
            return ecs.Cluster.from_cluster_attributes(scope, id, **attributes)


def _check_cluster_arn_format(arn: Any) -> None:
    if not (isinstance(arn, str) and (is_cdk_token(arn) or re.fullmatch(EcsClusterModel.id_pattern, arn))):
        raise PropertyLocation("cluster_arn").invalid_value_error(
            arn, "an ARN of the form arn:aws:ecs:REGION:ACCOUNT:cluster/NAME"
        )
