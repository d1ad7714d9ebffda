"""The structures for a cluster's logs and its Kerberos realm, which are set at launch."""

from __future__ import annotations

from collections.abc import Sequence

from ....model.bindings import RequestPath
from ....model.fields import Field, Hook, Model, Record, field
from ....model.types import Text, one_of, set_of
from .records import LABEL, kms_key_field


def _streams(what: str, log_type: str) -> Field[Sequence[str]]:
    doc = f"The streams of {what} to publish."
    return field(
        set_of(one_of("STDOUT", "STDERR")), doc, default=[], api=f"LogTypes.{log_type}", aws_chooses_if_unset=True
    )


class CloudWatchLogs(Model):
    log_group = field(Text(), "The name of the log group.", api="LogGroupName", aws_chooses_if_unset=True)
    log_stream_name_prefix = field(
        Text(), "How the streams' names begin.", api="LogStreamNamePrefix", aws_chooses_if_unset=True
    )
    encryption_key = kms_key_field("The KMS key that encrypts the log group.", api="EncryptionKeyArn")
    step_logs = _streams("steps", "STEP_LOGS")
    spark_driver = _streams("Spark's drivers", "SPARK_DRIVER")
    spark_executor = _streams("Spark's executors", "SPARK_EXECUTOR")


def _upload_policy(log_type: str, *more: str) -> Field[str]:
    return field(
        one_of("emr-managed", *more, "disabled"),
        f"Where the {log_type.replace('-', ' ')} are kept.",
        default="emr-managed",
        api=f"LogTypeUploadPolicy.{log_type}",
    )


class S3Logging(Model):
    system_logs = _upload_policy("system-logs", "on-customer-s3only")
    application_logs = _upload_policy("application-logs", "on-customer-s3only")
    persistent_ui_logs = _upload_policy("persistent-ui-logs")


_FETCHED = Hook("launch.kerberos")


class Password(Model):
    """Where a password is. The password itself is in no model."""

    secret = field(Text(), "The ARN or name of the secret.", required=True, create=_FETCHED, write_only=True)
    json_field = field(Text(), "The key under which a JSON secret has it.", create=_FETCHED, write_only=True)


def _password(doc: str, member: str) -> Field[Password | None]:
    return field(Record(Password), doc, create=_FETCHED._replace(create=RequestPath(member)), write_only=True)


class Kerberos(Model):
    realm = field(LABEL, "The realm of the nodes.", required=True, api="Realm")
    kdc_admin_password = _password("The password of the KDC's administrator.", "KdcAdminPassword")
    cross_realm_trust_principal_password = _password(
        "The password that both realms of a trust share.", "CrossRealmTrustPrincipalPassword"
    )
    ad_domain_join_user = field(
        LABEL, "The user who joins the nodes to Active Directory.", create="ADDomainJoinUser", write_only=True
    )
    ad_domain_join_password = _password("The password of that user.", "ADDomainJoinPassword")
