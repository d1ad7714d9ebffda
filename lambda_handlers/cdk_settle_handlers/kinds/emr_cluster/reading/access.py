"""Lists the logs, scripts and KMS keys that a running cluster still needs access to after it has been replaced."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping

from ....model import paths
from ....model.access import Access
from .details import ClusterDetails


def arns_in_use(details: ClusterDetails, granted: Mapping[Access, Collection[str]]) -> Iterator[tuple[Access, str]]:
    """Yield the ARNs that a cluster uses.

    Anyone can submit a step, so a step's files count only if already `granted`.
    """
    cluster = details.live.described
    _, partition, _, region, account = details.live.arn.split(":")[:5]

    def in_s3(uri: str) -> list[str]:
        return [f"arn:{partition}:s3:::{path[1]}"] if (path := re.fullmatch(r"s3[na]?://(.+)", uri)) else []

    yield from ((Access.WRITE, f"{arn.rstrip('/')}/*") for arn in in_s3(cluster.get("LogUri", "")))
    for action in details.response_of("ListBootstrapActions")["BootstrapActions"]:
        yield from ((Access.READ, arn) for uri in (action["ScriptPath"], *action.get("Args", [])) for arn in in_s3(uri))
    for step in details.steps("PENDING", "RUNNING"):
        files = (arn for uri in (step["Config"].get("Jar", ""), *step["Config"].get("Args", [])) for arn in in_s3(uri))
        yield from ((Access.READ, arn) for arn in files if arn in granted[Access.READ])
        logs = (f"{arn.rstrip('/')}/*" for arn in in_s3(step.get("LogUri", "")))
        yield from ((Access.WRITE, arn) for arn in logs if arn in granted[Access.WRITE])
    # EMR does not report the KMS keys of the cluster's buckets, so access to all granted keys is kept.
    yield from ((Access.KEYS, arn) for arn in granted[Access.KEYS])
    if (key := cluster.get("LogEncryptionKmsKeyId", "")).startswith("arn:"):
        yield Access.KEYS, key
    if (published := paths.get(cluster, "MonitoringConfiguration.CloudWatchLogConfiguration")) and published["Enabled"]:
        group = f"{published['LogGroupName']}:*" if published.get("LogGroupName") else "/aws/emr/*"
        yield Access.LOG_GROUPS, f"arn:{partition}:logs:{region}:{account}:log-group:{group}"
