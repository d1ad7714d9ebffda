"""What each rule asks of a cluster. They go by the properties as the template has them, overrides included."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from aws_cdk import aws_emr as emr

from cdk_settle_handlers.kinds.ecs_cluster.model import EcsClusterModel
from cdk_settle_handlers.kinds.emr_cluster.model.cluster import EmrClusterModel
from cdk_settle_handlers.model import paths
from cdk_settle_handlers.model.fields import Field

from ..resource.base import SettledResource


class Rule(NamedTuple):
    id: str
    is_met: Callable[[SettledResource], bool]
    finding: str
    explanation: str


def _declared(cluster: SettledResource, field: Field[Any]) -> Any:
    return cluster._in_template.get(field.wire_name)


def _has_any(*fields: Field[Any]) -> Callable[[SettledResource], bool]:
    return lambda cluster: any(_declared(cluster, field) for field in fields)


def _encrypts(switch: str, provider: str) -> Callable[[SettledResource], bool]:
    def is_met(cluster: SettledResource) -> bool:
        encryption = _security_configuration(cluster).get("EncryptionConfiguration", {})
        return encryption.get(switch) in (True, "true") and bool(paths.get(encryption, provider))

    return is_met


def _security_configuration(cluster: SettledResource) -> dict[str, Any]:
    """Only one that the cluster's stack makes can be read, as for a native cluster."""
    stack, name = cluster.stack, _declared(cluster, EmrClusterModel.security_configuration)
    for one in stack.node.find_all() if name else ():
        if isinstance(one, emr.CfnSecurityConfiguration) and name in stack.resolve([one.ref, one.name]):
            return dict(stack.resolve(one.security_configuration))
    return {}


_IN_THIS_STACK = "Set security_configuration to the ref of a CfnSecurityConfiguration of the same stack that does."
RULES = {
    EmrClusterModel.type_name: (
        Rule(
            "EMR2",
            _has_any(EmrClusterModel.log_uri),
            "The EMR cluster writes no logs to S3. Set log_uri.",
            "Without it, the logs are lost when the cluster ends.",
        ),
        Rule(
            "EMR4",
            _encrypts(
                "EnableAtRestEncryption",
                "AtRestEncryptionConfiguration.LocalDiskEncryptionConfiguration.EncryptionKeyProviderType",
            ),
            f"The EMR cluster is not known to encrypt its local disks. {_IN_THIS_STACK}",
            "HDFS blocks and shuffle files are otherwise stored as they are.",
        ),
        Rule(
            "EMR5",
            _encrypts(
                "EnableInTransitEncryption",
                "InTransitEncryptionConfiguration.TLSCertificateConfiguration.CertificateProviderType",
            ),
            f"The EMR cluster is not known to encrypt data in transit. {_IN_THIS_STACK}",
            "Traffic between its nodes otherwise goes without TLS.",
        ),
        Rule(
            "EMR6",
            _has_any(EmrClusterModel.key_name, EmrClusterModel.kerberos_attributes),
            "The EMR cluster has no way to authenticate its users. Set key_pair or kerberos_attributes.",
            "SSH connections to the nodes are authenticated by one of these.",
        ),
    ),
    EcsClusterModel.type_name: (
        Rule(
            "ECS4",
            lambda cluster: _declared(cluster, EcsClusterModel.container_insights) in ("enabled", "enhanced"),
            "The ECS cluster has Container Insights turned off. Set container_insights.",
            "It gives the metrics of the cluster's services and tasks.",
        ),
    ),
}
