"""The configuration classifications that EMR has, from the tables of the Amazon EMR Release Guide."""

from __future__ import annotations

import re
from difflib import get_close_matches

_CONFIG_FILES_BY_APPLICATION = {
    "capacity": "scheduler",
    "cloudwatch": "logs",
    "container": "executor log4j",
    "core": "site",
    "delta": "defaults",
    "docker": "conf",
    "emr": "metrics",
    "emrfs": "site",
    "flink": "conf log4j log4j-cli log4j-session log4j-yarn-session",
    "hadoop": "env log4j ssl-client ssl-server kms-acls kms-env kms-java-home kms-log4j kms-site",
    "hbase": "env log4j log4j2 metrics policy site",
    "hcatalog": "env server-jndi server-proto-hive-site webhcat-env webhcat-log4j2 webhcat-site",
    "hdfs": "encryption-zones env site",
    "hive": "beeline-log4j2 env exec-log4j2 llap-daemon-log4j2 log4j2 parquet-logging site",
    "hivemetastore": "site",
    "hiveserver2": "site",
    "httpfs": "env site",
    "hudi": "defaults env",
    "hue": "ini",
    "iceberg": "defaults",
    "jupyter": "hub-conf notebook-conf s3-conf sparkmagic-conf",
    "livy": "conf env log4j log4j2",
    "mapred": "env site",
    "oozie": "env log4j site",
    "phoenix": "hbase-metrics hbase-site log4j log4j2 metrics",
    "pig": "env log4j properties",
    "ranger": "kms-dbks-site kms-db-ca kms-env kms-log4j kms-logback kms-site",
    "spark": "defaults env hive-site log4j log4j2 metrics",
    "sqoop": "env oraoop-site site",
    "tez": "site",
    "yarn": "env site",
    "zeppelin": "env site",
    "zookeeper": "config log4j logback",
}
_KNOWN_EMR_CLASSIFICATIONS = [
    "spark",
    "hive",
    "hbase",
    *(f"{app}-{file}" for app, files in _CONFIG_FILES_BY_APPLICATION.items() for file in files.split()),
]


def is_known_classification(name: str) -> bool:
    """Whether EMR has the classification. Any Presto or Trino name is accepted, since each connector has its own."""
    return name in _KNOWN_EMR_CLASSIFICATIONS or name.startswith(("presto-", "prestosql-", "trino-"))


def correct_misspelled_classification(name: str) -> str | None:
    """The known classification of which `name` is clearly a misspelling or a file name, or None."""
    plain = re.sub(r"\.(conf|xml|sh|properties)$", "", name.lower()).replace("_", "-").replace(".", "-")
    close = get_close_matches(plain, _KNOWN_EMR_CLASSIFICATIONS, n=1, cutoff=0.92)
    # A name that differs only in a digit, as log4j2 differs from log4j, may be a new classification.
    is_other_version = close and plain != close[0] and re.sub("[0-9]", "", plain) == re.sub("[0-9]", "", close[0])
    return close[0] if close and not is_known_classification(name) and not is_other_version else None
