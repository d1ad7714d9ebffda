"""Validates the classifications in EMR configurations. One list of known classifications serves for every release."""

import re

from cdk_settle_testing.core.records import JsonDict
from cdk_settle_testing.emr.state import validation_error

_KNOWN_CLASSIFICATIONS = (
    r"spark(-(defaults|env|hive-site|log4j2?|metrics))?|(core|hdfs|yarn|mapred|emrfs|tez|httpfs|oozie|hbase)-site"
    r"|(hadoop|hdfs|yarn|mapred|hive|hbase|livy|oozie|zeppelin|hudi)-env|hive(metastore|server2)?-site|hive|hbase|hue-ini"
    r"|capacity-scheduler|container-(executor|log4j)|(delta|hudi|iceberg)-defaults|(flink|livy|docker)-conf|emr-metrics"
    r"|(trino|presto)-(config|env|log|connector-\w+)|jupyter-\w+-conf|zookeeper-config|(hadoop|hive|hbase)-log4j2?"
)
_EXTERNAL_DATABASE_SETTINGS = {
    "hive": (
        "hive-site",
        ("javax.jdo.option.ConnectionURL", "hive.metastore.client.factory.class", "hive.metastore.uris"),
    ),
    "oozie": ("oozie-site", ("oozie.service.JPAService.jdbc.url",)),
    "hue": ("hue-ini", ("host",)),
}


def check(configurations: list[JsonDict]) -> None:
    for entry in configurations:
        if not re.fullmatch(_KNOWN_CLASSIFICATIONS, entry["Classification"]):
            raise validation_error(f"Classification '{entry['Classification']}' is not valid.")


def check_external_databases(applications: list[JsonDict], configurations: list[JsonDict]) -> None:
    """Reject Hive, Oozie or Hue without an external database, which a cluster with multiple primary nodes requires."""
    for application in applications:
        classification, keys = _EXTERNAL_DATABASE_SETTINGS.get(application["Name"].lower(), ("", ()))
        if keys and not _keys_in([one for one in configurations if one["Classification"] == classification]) & {*keys}:
            raise validation_error(
                f"{application['Name']} needs an external database on a cluster with multiple master nodes."
            )


def _keys_in(configurations: list[JsonDict]) -> set[str]:
    return {key for one in configurations for key in (*one["Properties"], *_keys_in(one.get("Configurations", [])))}
