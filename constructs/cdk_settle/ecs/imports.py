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
from ..props.errors import import_errors_with_path
from ..props.tokens import is_token, with_unknown_tokens
from ..props.type_checks import check_type
from .checks import check_option_names, require


def import_by_arn(scope: Construct, id: str, cluster_arn: str) -> ecs.ICluster:
    with import_errors_with_path(scope, id):
        _check_arn(cluster_arn)
    return ecs.Cluster.from_cluster_arn(scope, id, cluster_arn)


def import_by_attributes(scope: Construct, id: str, attributes: Mapping[str, Any]) -> ecs.ICluster:
    from aws_cdk import aws_ec2 as ec2

    with import_errors_with_path(scope, id):
        check_option_names(attributes, ecs.ClusterAttributes)
        require("cluster_name", attributes["cluster_name"], str)
        EcsClusterModel.cluster_name.type.decode(
            with_unknown_tokens(attributes["cluster_name"]), PropertyLocation("cluster_name")
        )
        require("vpc", attributes["vpc"], ec2.IVpc)
        check_type("security_groups", attributes.get("security_groups"), [ec2.ISecurityGroup])
        if attributes.get("cluster_arn") is not None:
            _check_arn(attributes["cluster_arn"])
        with explain_cdk_error("aws-cdk-lib refuses the attributes"):
            return ecs.Cluster.from_cluster_attributes(scope, id, **attributes)


def _check_arn(arn: Any) -> None:
    if not (isinstance(arn, str) and (is_token(arn) or re.fullmatch(EcsClusterModel.id_pattern, arn))):
        raise PropertyLocation("cluster_arn").invalid_value_error(
            arn, "an ARN of the form arn:aws:ecs:REGION:ACCOUNT:cluster/NAME"
        )
