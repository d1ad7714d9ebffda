"""An application that the EMR release lacks fails at synth, unless the release is newer than the library."""

import pytest
from aws_cdk import CfnParameter
from aws_cdk.assertions import Annotations, Match

from cdk_settle import EmrCluster
from cdk_settle.props.errors import InvalidProps
from tests.support.templates import Kit


@pytest.mark.parametrize(
    ("release", "names", "message"),
    [
        ("7.5.0", ["Hive", "Sprak"], "applications has 'Sprak', which EMR does not know: did you mean 'Spark'?"),
        ("7.5.0", ["jupyter"], "did you mean 'JupyterHub'?"),
        ("7.5.0", ["Kafka"], "'Kafka', which emr-7.5.0 lacks. It has AmazonCloudWatchAgent, Flink, Hadoop, HBase,"),
        ("7.99.0", ["Sprak"], "did you mean 'Spark'?"),
        ("7.0.0", ["ganglia"], "'ganglia', which emr-7.0.0 lacks: the last release with it is emr-6.15"),
        ("7.99.0", ["Sqoop"], "the last release with it is emr-7.4"),
        ("6.4.0", ["PrestoSQL"], "the last release with it is emr-6.3, and its successor is Trino"),
        ("6.3.1", ["Trino"], "'Trino', which emr-6.3.1 lacks: the next release with it is emr-6.4"),
        ("6.0.1", ["Flink"], "the next release with it is emr-6.1"),
        ("spark-8.0.0", ["Hive"], "'Hive', which emr-spark-8.0.0 lacks. It has AmazonCloudWatchAgent, Jupyter"),
        ("7.5.0", ["Spark", "Iceberg"], "'Iceberg', which is a library that comes with Spark"),
        ("7.5.0", ["Presto", "trino"], "has both Presto and trino, but EMR installs only one"),
    ],
)
def test_an_application_that_emr_would_reject_is_named(release, names, message):
    with pytest.raises(InvalidProps, match=r"^App/It: applications ") as raised:
        Kit().add(EmrCluster, release_label=f"emr-{release}", applications=names)

    assert message in str(raised.value)


def annotations(release, names):
    kit = Kit()
    kit.add(EmrCluster, release_label=release, applications=names)
    return Annotations.from_stack(kit.stack)


@pytest.mark.parametrize(
    ("release", "names"),
    [
        ("emr-5.36.2", ["mahout", "FLINK", "JupyterEnterpriseGateway"]),
        ("emr-6.15.0", ["Ganglia", "Trino"]),
        ("emr-7.99.0", ["Spark", "Flink"]),
        ("emr-spark-8.0.0", ["Spark", "Livy"]),
        (lambda kit: CfnParameter(kit.stack, "Release").value_as_string, ["Ganglia", "Trino"]),
    ],
)
def test_what_the_release_has_passes_in_any_letter_case(release, names):
    annotations(release, names).has_no_warning("/App/It", Match.string_like_regexp("applications"))


@pytest.mark.parametrize(
    ("release", "name"), [("emr-7.99.0", "Ray"), ("emr-8.0.0", "Spark4"), ("emr-spark-8.1.0", "Hive")]
)
def test_a_release_that_is_newer_than_the_library_may_have_more(release, name):
    warning = Match.string_like_regexp(f"{name!r}, which cdk-settle cannot check for {release}")

    annotations(release, ["Spark", name]).has_warning("/App/It", warning)
