"""The IAM permissions that the provider and a DriftCheck need for EMR clusters."""

from __future__ import annotations

from ...model.api import read_operations, update_operations
from ...model.iam import Condition, Grant, Scope
from .model.cluster import EmrClusterModel

_READS = sorted(["DescribeCluster", "ListInstances", *read_operations(EmrClusterModel)])
_WRITES = sorted(["AddTags", "RemoveTags", "TerminateJobFlows", *update_operations(EmrClusterModel)])
_REPAIRS = (
    "AddTags",
    "ModifyCluster",
    "ModifyInstanceFleet",
    "ModifyInstanceGroups",
    "PutAutoTerminationPolicy",
    "RemoveAutoTerminationPolicy",
    "RemoveManagedScalingPolicy",
    "RemoveTags",
    "SetKeepJobFlowAliveWhenNoSteps",
    "SetTerminationProtection",
    "SetUnhealthyNodeReplacement",
)
"""The EMR actions that a DriftCheck may use, which match the changes that the `repairs` module allows."""


def _emr(*actions: str) -> list[str]:
    return [f"elasticmapreduce:{action}" for action in actions]


def base(scope: Scope) -> list[Grant]:
    clusters = [scope.arn("elasticmapreduce", "cluster/*")]
    return [
        Grant(_emr("ListClusters")),
        Grant(_emr(*_READS), clusters),
        Grant(_emr("RunJobFlow"), condition=scope.if_request_has_stack_tag),
        # IAM checks tagging during RunJobFlow against the literal resource cluster/*.
        Grant(_emr("AddTags"), clusters, scope.if_request_has_stack_tag),
        Grant(_emr(*_WRITES), clusters, scope.if_owned_by_stack),
        scope.service_linked_role("elasticmapreduce"),
    ]


def check_removal(scope: Scope) -> list[Grant]:
    return [Grant(_emr("DescribeCluster", "ListSteps"), [scope.arn("elasticmapreduce", "cluster/*")])]


def pass_roles(role_arns: list[str]) -> list[Grant]:
    services = ["elasticmapreduce.amazonaws.com*", "ec2.amazonaws.com*"]
    return [Grant(["iam:PassRole"], role_arns, {"StringLike": {"iam:PassedToService": services}})]


def pass_auto_scaling_role(role_arn: str) -> list[Grant]:
    services = ["elasticmapreduce.amazonaws.com*", "application-autoscaling.amazonaws.com*"]
    return [Grant(["iam:PassRole"], [role_arn], {"StringLike": {"iam:PassedToService": services}})]


def read_passwords(secret_arns: list[str], key_arns: list[str]) -> list[Grant]:
    via_secrets_manager = {"StringLike": {"kms:ViaService": "secretsmanager.*.amazonaws.com"}}
    keys = [Grant(["kms:Decrypt"], key_arns, via_secrets_manager)] if key_arns else []
    return [Grant(["secretsmanager:GetSecretValue"], secret_arns), *keys]


def revoke_security_group_rules(scope: Scope) -> list[Grant]:
    revoke = ["ec2:RevokeSecurityGroupIngress", "ec2:RevokeSecurityGroupEgress"]
    reads = ["ec2:DescribeInstances", "ec2:DescribeSecurityGroups"]
    return [Grant(reads), Grant(revoke, [scope.arn("ec2", "security-group/*")], scope.if_owned_by_stack)]


def check_drift(scope: Scope) -> list[Grant]:
    return [Grant(_emr("ListClusters")), Grant(_emr(*_READS), [scope.arn("elasticmapreduce", "cluster/*")])]


def repair_drift(scope: Scope, if_owned_by_stack: Condition) -> list[Grant]:
    return [Grant(_emr(*_REPAIRS), [scope.arn("elasticmapreduce", "cluster/*")], if_owned_by_stack)]
