"""Validates the eksConfiguration of a compute environment. Every EKS cluster is assumed to allow access entries.

The sources are the Batch API reference, and "Getting started with AWS Batch on Amazon EKS" and "Amazon EKS access entry
authentication" in the Batch user guide.
"""

import re

from cdk_settle_testing.batch.state import client_exception, validate_enum_field
from cdk_settle_testing.core.records import JsonDict


def eks_configuration_after_create(request: JsonDict, *, linked_role: bool) -> JsonDict:
    configuration, resources = request["eksConfiguration"], request.get("computeResources", {})
    namespace = configuration["kubernetesNamespace"]
    if not re.fullmatch(r"(?!default$|kube-)[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", namespace):
        raise client_exception(f"The Kubernetes namespace {namespace} is not valid.")
    if resources.get("type") not in ("EC2", "SPOT"):
        raise client_exception("An EKS compute environment needs EC2 or SPOT compute resources.")
    if resources.get("allocationStrategy", "BEST_FIT") == "BEST_FIT":
        raise client_exception("An EKS compute environment needs an allocationStrategy other than BEST_FIT.")
    if not linked_role:
        raise client_exception("An EKS compute environment supports only the service-linked role.")
    return eks_configuration_after_update({**configuration, "accessEntry": {"status": "INACTIVE"}}, configuration)


def eks_configuration_after_update(present: JsonDict, change: JsonDict) -> JsonDict:
    entry = {**present["accessEntry"], **change.get("accessEntry", {})}
    validate_enum_field(entry, "desiredState", "ENABLED", "DISABLED", "INHERIT_FROM_CLUSTER")
    status = {"ENABLED": "ACTIVE", "DISABLED": "INACTIVE"}.get(entry.get("desiredState", ""), entry["status"])
    return {**present, "accessEntry": {**entry, "status": status}}
