"""An EMR cluster that this app does not manage."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import jsii
from aws_cdk import Fn, Resource, Stack
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from constructs import Construct

from cdk_settle_handlers.kinds.emr_cluster.model.cluster import EmrClusterModel
from cdk_settle_handlers.model.types import InvalidPropertyValue, PropertyLocation, StringType

from ..props.errors import InvalidProps, prefix_errors_with_construct_path
from ..props.tokens import replace_tokens_with_unknown
from ..props.type_checks import check_prop_type
from .interface import IEmrCluster

if TYPE_CHECKING:
    from aws_cdk import aws_cloudwatch as cloudwatch

_CLUSTER_ID_FORMAT = StringType(EmrClusterModel.id_pattern, "a cluster's id, such as j-2AXXXXXXGAPLF")
_CLUSTER_ARN_FORMAT = StringType(
    rf"arn:[^:]+:elasticmapreduce:[^:]+:[0-9]+:cluster/{_CLUSTER_ID_FORMAT.pattern}", "the ARN of an EMR cluster"
)


@jsii.implements(iam.IGrantable, ec2.IConnectable)
class ImportedEmrCluster(IEmrCluster, Resource):
    def __init__(
        self,
        scope: Construct,
        id: str,
        cluster_id: str | None,
        cluster_arn: str | None,
        security_groups: Sequence[ec2.ISecurityGroup] | None,
        instance_role: iam.IRole | None,
    ) -> None:
        with prefix_errors_with_construct_path(scope, id):
            if (cluster_id is None) == (cluster_arn is None):
                raise InvalidPropertyValue("exactly one of cluster_id and cluster_arn must be given")
            prop, text, given = (
                ("cluster_id", _CLUSTER_ID_FORMAT, cluster_id)
                if cluster_arn is None
                else ("cluster_arn", _CLUSTER_ARN_FORMAT, cluster_arn)
            )
            text.decode(replace_tokens_with_unknown(given), PropertyLocation(prop))
            check_prop_type("security_groups", security_groups, [ec2.ISecurityGroup])
            check_prop_type("instance_role", instance_role, iam.IRole)
        is_literal = cluster_arn is not None and re.fullmatch(_CLUSTER_ARN_FORMAT.pattern, cluster_arn)
        super().__init__(scope, id, environment_from_arn=cluster_arn if is_literal else None)
        self._arn = cluster_arn or Stack.of(scope).format_arn(
            service="elasticmapreduce", resource="cluster", resource_name=cluster_id
        )
        self._id = cluster_id or Fn.select(1, Fn.split("/", self._arn))
        self._connections = ec2.Connections(security_groups=list(security_groups)) if security_groups else None
        self._principal = cast(iam.IPrincipal, instance_role or iam.UnknownPrincipal(resource=self))

    @property
    def cluster_id(self) -> str:
        return self._id

    @property
    def cluster_arn(self) -> str:
        return self._arn

    @property
    def grant_principal(self) -> iam.IPrincipal:
        return self._principal

    @property
    def connections(self) -> ec2.Connections:
        if self._connections is None:
            raise InvalidProps(
                f"{self.node.path}: it has no connections: give security_groups to EmrCluster.from_cluster_attributes"
            )
        return self._connections

    def metric(self, metric_name: str, **options: Any) -> cloudwatch.Metric:
        is_elsewhere = (self.env.account, self.env.region) != (self.stack.account, self.stack.region)
        place = {"account": self.env.account, "region": self.env.region} if is_elsewhere else {}
        return super().metric(metric_name, **place | options)
