"""The logs, scripts and keys that a running cluster goes on using, whatever its successor declares."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping

from ....model import paths
from ....model.access import Access
from .details import Details


def in_use(details: Details, granted: Mapping[Access, Collection[str]]) -> Iterator[tuple[Access, str]]:
    """Anyone may submit a step, so of the files that steps name, only those count that the role was `granted`."""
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
    # The cluster does not tell the keys of its buckets.
    yield from ((Access.KEYS, arn) for arn in granted[Access.KEYS])
    if (key := cluster.get("LogEncryptionKmsKeyId", "")).startswith("arn:"):
        yield Access.KEYS, key
    if (published := paths.get(cluster, "MonitoringConfiguration.CloudWatchLogConfiguration")) and published["Enabled"]:
        group = f"{published['LogGroupName']}:*" if published.get("LogGroupName") else "/aws/emr/*"
        yield Access.LOG_GROUPS, f"arn:{partition}:logs:{region}:{account}:log-group:{group}"
