"""The Batch operations that add, remove and list tags."""

from cdk_settle_testing.batch.state import (
    CLIENT_EXCEPTION,
    ENVIRONMENT,
    JOB,
    JOB_DEFINITION,
    QUEUE,
    client_error,
    operation,
    undeleted_by_arn,
)
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, ResourceRecord
from cdk_settle_testing.core.tags import with_tags_added, with_tags_removed


@operation
def tag_resource(account: Account, request: JsonDict) -> JsonDict:
    record = _resource(account, request["resourceArn"])
    if not request["tags"]:
        raise client_error("tags must have at least one entry.")
    tags = with_tags_added(record["tags"], request["tags"], CLIENT_EXCEPTION)
    account.edit_record(record)["tags"] = tags
    return {}


@operation
def untag_resource(account: Account, request: JsonDict) -> JsonDict:
    record = _resource(account, request["resourceArn"])
    if len(request["tagKeys"]) > 50:
        raise client_error("tagKeys can have at most 50 items.")
    tags = with_tags_removed(record["tags"], request["tagKeys"], CLIENT_EXCEPTION)
    account.edit_record(record)["tags"] = tags
    return {}


@operation
def list_tags_for_resource(account: Account, request: JsonDict) -> JsonDict:
    doc = account.read_record(_resource(account, request["resourceArn"]))
    return {"tags": doc["tags"] if doc else {}}


def _resource(account: Account, arn: str) -> ResourceRecord:
    jobs = {job["jobArn"]: job for job in account.tables[JOB].values()}
    for by_arn in (
        undeleted_by_arn(account, ENVIRONMENT),
        undeleted_by_arn(account, QUEUE),
        account.tables[JOB_DEFINITION],
        jobs,
    ):
        if arn in by_arn:
            return by_arn[arn]
    raise client_error(f"{arn} does not exist")
