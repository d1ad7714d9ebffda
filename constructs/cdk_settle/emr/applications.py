"""Which applications each EMR release has, from the version tables of the Amazon EMR Release Guide."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from aws_cdk import Annotations

from cdk_settle_handlers.kinds.emr_cluster.model.releases import Release, release_of
from cdk_settle_handlers.model.unknown import is_known

from ..props.tokens import with_unknown_tokens
from ..resource.base import SettledResource

_OLDEST, _NEWEST, _NEWEST_SPARK = (5, 0), (7, 13), (8, 0)
"""The releases that the tables cover. Any other may have more."""
_TODAY, _END_OF_5 = (99, 0), (5, 36)
_ALWAYS = [((4, 0), _TODAY)]
_RELEASES: dict[str, Sequence[tuple[Release, Release]]] = {
    "AmazonCloudWatchAgent": [((7, 0), _TODAY)],
    "Flink": [((5, 1), _END_OF_5), ((6, 1), _TODAY)],
    "Ganglia": [((4, 2), (6, 15))],
    "Hadoop": _ALWAYS,
    "HBase": _ALWAYS,
    "HCatalog": _ALWAYS,
    "Hive": _ALWAYS,
    "Hue": _ALWAYS,
    "JupyterEnterpriseGateway": [((5, 32), _END_OF_5), ((6, 2), _TODAY)],
    "JupyterHub": [((5, 14), _TODAY)],
    "Livy": [((5, 9), _TODAY)],
    "Mahout": [((4, 0), _END_OF_5)],
    "MXNet": [((5, 10), (7, 2))],
    "Oozie": _ALWAYS,
    "Phoenix": _ALWAYS,
    "Pig": [((4, 0), _END_OF_5), ((6, 1), _TODAY)],
    "Presto": _ALWAYS,
    "PrestoSQL": [((6, 1), (6, 3))],
    "Spark": _ALWAYS,
    "Sqoop": [((4, 0), _END_OF_5), ((6, 1), (7, 4))],
    "TensorFlow": [((5, 17), _TODAY)],
    "Tez": _ALWAYS,
    "Trino": [((6, 4), _TODAY)],
    "Zeppelin": _ALWAYS,
    "ZooKeeper": _ALWAYS,
}
"""The first and last release of each stretch that has it."""
_IN_SPARK_RELEASES = ("AmazonCloudWatchAgent", "JupyterEnterpriseGateway", "Livy", "Spark")
_SUCCESSORS = {"Ganglia": "AmazonCloudWatchAgent", "PrestoSQL": "Trino"}
_LIBRARIES = ("delta", "hudi", "iceberg")
_BY_LOWER_CASE = {name.lower(): name for name in _RELEASES}


def application_names(applications: Any) -> Any:
    """Also from the spellings of EMR's API, {"Name": "Spark"}, and of the AWS CLI, Name=Spark."""

    def name(one: Any) -> Any:
        if isinstance(one, Mapping) and [str(key).lower() for key in one] == ["name"]:
            return next(iter(one.values()))
        return one.removeprefix("Name=") if isinstance(one, str) else one

    return [name(one) for one in applications] if isinstance(applications, list | tuple) else applications


def check_applications(cluster: SettledResource, release_label: str, applications: Sequence[str] | None) -> None:
    """Takes values that the model has accepted. Tokens are left to EMR, which refuses them before it launches."""
    names = (
        [name for name in with_unknown_tokens(applications) if is_known(name)]
        if isinstance(applications, list | tuple)
        else []
    )
    label = release_label if is_known(with_unknown_tokens(release_label)) else None
    for name in names:
        if problem := _misnamed(name) or (label and _missing_from(label, name)):
            raise cluster._props_error(f"applications has {name!r}, which {problem}")
        if label and not _is_in(_applications_of(label), name):
            Annotations.of(cluster).add_warning_v2(
                "cdk-settle:unknownApplication",
                f"applications has {name!r}, which cdk-settle cannot check for {label}. If that release lacks it, "
                "the deploy fails.",
            )
    if len(engines := {name.lower(): name for name in names if _is_in(("Presto", "PrestoSQL", "Trino"), name)}) > 1:
        both = " and ".join(engines.values())
        raise cluster._props_error(f"applications has both {both}, but EMR installs only one on a cluster: remove one")


def _misnamed(name: str) -> str | None:
    """What is wrong with a name in every release."""
    lower = name.lower()
    if lower in _LIBRARIES:
        return "is a library that comes with Spark and the other engines: name the engine alone"
    # A name such as Spark4 is more likely new than misspelt.
    if lower.startswith(tuple(_BY_LOWER_CASE)):
        return None
    close = get_close_matches(lower, _BY_LOWER_CASE, n=1, cutoff=0.75)
    return f"EMR does not know: did you mean {_BY_LOWER_CASE[close[0]]!r}?" if close else None


def _missing_from(label: str, name: str) -> str | None:
    release, available = release_of(label)[:2], _applications_of(label)
    if _is_in(available, name):
        return None
    if (known := _BY_LOWER_CASE.get(name.lower())) and not _is_spark_release(label):
        if later := [first for first, _ in _RELEASES[known] if first > release]:
            return f"{label} lacks: the next release with it is {_label_of(later[0])}"
        successor = f", and its successor is {_SUCCESSORS[known]}" if known in _SUCCESSORS else ""
        return f"{label} lacks: the last release with it is {_label_of(_RELEASES[known][-1][1])}{successor}"
    is_covered = _OLDEST <= release <= (_NEWEST_SPARK if _is_spark_release(label) else _NEWEST)
    return f"{label} lacks. It has {', '.join(available)}" if is_covered else None


def _applications_of(label: str) -> Sequence[str]:
    if _is_spark_release(label):
        return _IN_SPARK_RELEASES
    release = release_of(label)[:2]
    return [name for name, spans in _RELEASES.items() if any(first <= release <= last for first, last in spans)]


def _is_in(names: Iterable[str], name: str) -> bool:
    return name.lower() in map(str.lower, names)


def _is_spark_release(label: str) -> bool:
    return label.startswith("emr-spark-")


def _label_of(release: Release) -> str:
    return "emr-" + ".".join(map(str, release))
