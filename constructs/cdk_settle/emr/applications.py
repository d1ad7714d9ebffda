"""Which applications each EMR release has, from the version tables of the Amazon EMR Release Guide."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from aws_cdk import Annotations

from cdk_settle_handlers.kinds.emr_cluster.model.releases import EmrVersionTuple, parse_release_label
from cdk_settle_handlers.model.unknown import is_fully_resolved

from ..props.tokens import with_unknown_tokens
from ..resource.base import SettledResource

_OLDEST, _NEWEST, _NEWEST_SPARK = (5, 0), (7, 13), (8, 0)
"""The oldest and newest EMR releases in the tables below. Other releases may have further applications."""
_NO_END, _LAST_5X_RELEASE = (99, 0), (5, 36)
_ALL_RELEASES = [((4, 0), _NO_END)]
_RELEASE_RANGES: dict[str, Sequence[tuple[EmrVersionTuple, EmrVersionTuple]]] = {
    "AmazonCloudWatchAgent": [((7, 0), _NO_END)],
    "Flink": [((5, 1), _LAST_5X_RELEASE), ((6, 1), _NO_END)],
    "Ganglia": [((4, 2), (6, 15))],
    "Hadoop": _ALL_RELEASES,
    "HBase": _ALL_RELEASES,
    "HCatalog": _ALL_RELEASES,
    "Hive": _ALL_RELEASES,
    "Hue": _ALL_RELEASES,
    "JupyterEnterpriseGateway": [((5, 32), _LAST_5X_RELEASE), ((6, 2), _NO_END)],
    "JupyterHub": [((5, 14), _NO_END)],
    "Livy": [((5, 9), _NO_END)],
    "Mahout": [((4, 0), _LAST_5X_RELEASE)],
    "MXNet": [((5, 10), (7, 2))],
    "Oozie": _ALL_RELEASES,
    "Phoenix": _ALL_RELEASES,
    "Pig": [((4, 0), _LAST_5X_RELEASE), ((6, 1), _NO_END)],
    "Presto": _ALL_RELEASES,
    "PrestoSQL": [((6, 1), (6, 3))],
    "Spark": _ALL_RELEASES,
    "Sqoop": [((4, 0), _LAST_5X_RELEASE), ((6, 1), (7, 4))],
    "TensorFlow": [((5, 17), _NO_END)],
    "Tez": _ALL_RELEASES,
    "Trino": [((6, 4), _NO_END)],
    "Zeppelin": _ALL_RELEASES,
    "ZooKeeper": _ALL_RELEASES,
}
"""Maps each application to the ranges of EMR releases that include it, as pairs of first and last release."""
_IN_SPARK_RELEASES = ("AmazonCloudWatchAgent", "JupyterEnterpriseGateway", "Livy", "Spark")
_SUCCESSORS = {"Ganglia": "AmazonCloudWatchAgent", "PrestoSQL": "Trino"}
_LIBRARIES = ("delta", "hudi", "iceberg")
_BY_LOWER_CASE = {name.lower(): name for name in _RELEASE_RANGES}


def application_names(applications: Any) -> Any:
    """Normalise application names.

    The forms of EMR's API, {"Name": "Spark"}, and of the AWS CLI, Name=Spark, are accepted.
    """

    def name(one: Any) -> Any:
        if isinstance(one, Mapping) and [str(key).lower() for key in one] == ["name"]:
            return next(iter(one.values()))
        return one.removeprefix("Name=") if isinstance(one, str) else one

    return [name(one) for one in applications] if isinstance(applications, list | tuple) else applications


def check_applications(cluster: SettledResource, release_label: str, applications: Sequence[str] | None) -> None:
    """Check that the release has the applications.

    Tokens are left to EMR, which refuses a wrong name before it launches.
    """
    names = (
        [name for name in with_unknown_tokens(applications) if is_fully_resolved(name)]
        if isinstance(applications, list | tuple)
        else []
    )
    label = release_label if is_fully_resolved(with_unknown_tokens(release_label)) else None
    for name in names:
        if problem := _name_problem(name) or (label and _release_problem(label, name)):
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


def _name_problem(name: str) -> str | None:
    """Explain why no EMR release has an application of this name, or return None."""
    lower = name.lower()
    if lower in _LIBRARIES:
        return "is a library that comes with Spark and the other engines: name the engine alone"
    # A name such as Spark4 is more likely new than misspelt.
    if lower.startswith(tuple(_BY_LOWER_CASE)):
        return None
    close = get_close_matches(lower, _BY_LOWER_CASE, n=1, cutoff=0.75)
    return f"EMR does not know: did you mean {_BY_LOWER_CASE[close[0]]!r}?" if close else None


def _release_problem(label: str, name: str) -> str | None:
    release, available = parse_release_label(label)[:2], _applications_of(label)
    if _is_in(available, name):
        return None
    if (known := _BY_LOWER_CASE.get(name.lower())) and not _is_spark_release(label):
        if later := [first for first, _ in _RELEASE_RANGES[known] if first > release]:
            return f"{label} lacks: the next release with it is {_label_of(later[0])}"
        successor = f", and its successor is {_SUCCESSORS[known]}" if known in _SUCCESSORS else ""
        return f"{label} lacks: the last release with it is {_label_of(_RELEASE_RANGES[known][-1][1])}{successor}"
    is_covered = _OLDEST <= release <= (_NEWEST_SPARK if _is_spark_release(label) else _NEWEST)
    return f"{label} lacks. It has {', '.join(available)}" if is_covered else None


def _applications_of(label: str) -> Sequence[str]:
    if _is_spark_release(label):
        return _IN_SPARK_RELEASES
    release = parse_release_label(label)[:2]
    return [name for name, spans in _RELEASE_RANGES.items() if any(first <= release <= last for first, last in spans)]


def _is_in(names: Iterable[str], name: str) -> bool:
    return name.lower() in map(str.lower, names)


def _is_spark_release(label: str) -> bool:
    return label.startswith("emr-spark-")


def _label_of(release: EmrVersionTuple) -> str:
    return "emr-" + ".".join(map(str, release))
