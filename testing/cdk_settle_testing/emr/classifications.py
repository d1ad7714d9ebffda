"""Validates the classifications in EMR configurations. One list of known classifications serves for every release."""

import re

from cdk_settle_testing.core.records import JsonDict
from cdk_settle_testing.emr.state import validation_error

_EMR_CLASSIFICATION_PATTERN = (
    r"spark(-(defaults|env|hive-site|log4j2?|metrics))?|(core|hdfs|yarn|mapred|emrfs|tez|httpfs|oozie|hbase)-site"
    r"|(hadoop|hdfs|yarn|mapred|hive|hbase|livy|oozie|zeppelin|hudi)-env|hive(metastore|server2)?-site|hive|hbase|hue-ini"
    r"|capacity-scheduler|container-(executor|log4j)|(delta|hudi|iceberg)-defaults|(flink|livy|docker)-conf|emr-metrics"
    r"|(trino|presto)-(config|env|log|connector-\w+)|jupyter-\w+-conf|zookeeper-config|(hadoop|hive|hbase)-log4j2?"
)
_EXTERNAL_DATABASE_SETTINGS_BY_APPLICATION = {
    "hive": (
        "hive-site",
        ("javax.jdo.option.ConnectionURL", "hive.metastore.client.factory.class", "hive.metastore.uris"),
    ),
    "oozie": ("oozie-site", ("oozie.service.JPAService.jdbc.url",)),
    "hue": ("hue-ini", ("host",)),
}


def reject_unknown_classifications(configurations: list[JsonDict]) -> None:
    for entry in configurations:
        if not re.fullmatch(_EMR_CLASSIFICATION_PATTERN, entry["Classification"]):
            raise validation_error(f"Classification '{entry['Classification']}' is not valid.")


def require_external_databases_for_multi_master(applications: list[JsonDict], configurations: list[JsonDict]) -> None:
    """Reject Hive, Oozie or Hue without an external database, which a cluster with multiple primary nodes requires."""
    for application in applications:
        classification, keys = _EXTERNAL_DATABASE_SETTINGS_BY_APPLICATION.get(application["Name"].lower(), ("", ()))
        if keys and not _configuration_property_keys(
            [one for one in configurations if one["Classification"] == classification]
        ) & {*keys}:
            raise validation_error(
                f"{application['Name']} needs an external database on a cluster with multiple master nodes."
            )


def _configuration_property_keys(configurations: list[JsonDict]) -> set[str]:
    return {
        key
        for one in configurations
        for key in (*one["Properties"], *_configuration_property_keys(one.get("Configurations", [])))
    }
