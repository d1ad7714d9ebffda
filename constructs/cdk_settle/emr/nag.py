"""The cdk-nag rules for an EMR cluster, and the reasons for the findings that the construct cannot avoid."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from aws_cdk import Stack

from cdk_settle_handlers.kinds.emr_cluster.model.cluster import EmrClusterModel
from cdk_settle_handlers.model import paths
from cdk_settle_handlers.model.fields import ResourceField
from cdk_settle_handlers.model.types import ValuesByName

from ..props.tokens import STRING_TOKEN
from ..synth.nag_findings import (
    DRIFT_CHECK_POLICY,
    GENERATED_IDS,
    NO_RESOURCE_TYPE,
    SERVICE_LINKED_ROLE,
    TAG_SCOPED_WRITES,
    WILDCARD_RESOURCE,
    NagReason,
    NagRule,
)

_INSTANCE_POLICY = "InstanceRole/DefaultPolicy"

POLICY_REASONS = (
    NagReason("(Emr|EmrGroups)Policy", WILDCARD_RESOURCE, NO_RESOURCE_TYPE),
    NagReason(r"\w+Policy", r"IAM5.*:(cluster|security-group)/\*\]", GENERATED_IDS),
    NagReason(DRIFT_CHECK_POLICY, r"IAM5.*:cluster/", TAG_SCOPED_WRITES),
)
CLUSTER_REASONS = (
    NagReason("ServiceRole", "IAM4.*AmazonEMRServicePolicy_v2", "AWS keeps it in step with EMR; it is tag-scoped"),
    NagReason("AutoScalingRole", "IAM4.*MapReduceforAutoScalingRole", "AWS keeps it in step with EMR"),
    NagReason("ServiceRole/DefaultPolicy", SERVICE_LINKED_ROLE, "AWS names service-linked roles"),
    NagReason("ServiceRole/DefaultPolicy", r"IAM5.*:\*:(subnet|vpc)/[^*]", "Another account may own this one"),
    NagReason(_INSTANCE_POLICY, r"IAM5.*:log-group:/aws/emr/\*\]", "EMR names its log groups"),
)
CLOUDWATCH_AGENT_REASON = NagReason(
    _INSTANCE_POLICY, WILDCARD_RESOURCE, "The CloudWatch agent's actions have no resource type"
)


def log_folder_reason(folder: str) -> NagReason:
    """The app's own grants are in the same policy, so the reason matches this S3 folder only."""
    pattern = ".+".join(map(re.escape, STRING_TOKEN.split(folder)))
    return NagReason(_INSTANCE_POLICY, rf"IAM5.*:s3:::{pattern}\]", "The nodes name their log files")


def _has_any(*fields: ResourceField[Any]) -> Callable[[ValuesByName, Stack], bool]:
    return lambda properties, _: any(properties.get(field.cfn_property_name) for field in fields)


def _enables_encryption(flag: str, provider_path: str) -> Callable[[ValuesByName, Stack], bool]:
    def is_met(properties: ValuesByName, stack: Stack) -> bool:
        encryption = _security_configuration(properties, stack).get("EncryptionConfiguration", {})
        return encryption.get(flag) in (True, "true") and bool(paths.get_at_path(encryption, provider_path))

    return is_met


def _security_configuration(properties: ValuesByName, stack: Stack) -> dict[str, Any]:
    """As for a native cluster, the rules can read a security configuration only if the same stack creates it."""
    from aws_cdk import aws_emr as emr  # The module is slow to import, and only cdk-nag needs it.

    name = properties.get(EmrClusterModel.security_configuration.cfn_property_name)
    for one in stack.node.find_all() if name else ():
        if isinstance(one, emr.CfnSecurityConfiguration) and name in stack.resolve([one.ref, one.name]):
            return dict(stack.resolve(one.security_configuration))
    return {}


_ENCRYPTION_ADVICE = "Set security_configuration to the ref of a CfnSecurityConfiguration of the same stack that does."
RULES = (
    NagRule(
        "EMR2",
        _has_any(EmrClusterModel.log_uri),
        "The EMR cluster writes no logs to S3. Set log_uri.",
        "Without it, the logs are lost when the cluster ends.",
    ),
    NagRule(
        "EMR4",
        _enables_encryption(
            "EnableAtRestEncryption",
            "AtRestEncryptionConfiguration.LocalDiskEncryptionConfiguration.EncryptionKeyProviderType",
        ),
        f"The EMR cluster is not known to encrypt its local disks. {_ENCRYPTION_ADVICE}",
        "HDFS blocks and shuffle files are otherwise stored as they are.",
    ),
    NagRule(
        "EMR5",
        _enables_encryption(
            "EnableInTransitEncryption",
            "InTransitEncryptionConfiguration.TLSCertificateConfiguration.CertificateProviderType",
        ),
        f"The EMR cluster is not known to encrypt data in transit. {_ENCRYPTION_ADVICE}",
        "Traffic between its nodes otherwise goes without TLS.",
    ),
    NagRule(
        "EMR6",
        _has_any(EmrClusterModel.key_name, EmrClusterModel.kerberos_attributes),
        "The EMR cluster has no way to authenticate its users. Set key_pair or kerberos_attributes.",
        "SSH connections to the nodes are authenticated by one of these.",
    ),
)
