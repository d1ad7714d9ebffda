"""The tables, look-ups and errors that the Batch operations share."""

import re

from cdk_settle_testing.batch.assumptions import BatchAssumptions
from cdk_settle_testing.batch.timings import BatchTimings
from cdk_settle_testing.core.account import Account, ApiOperationTable
from cdk_settle_testing.core.paging import paginated_response
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, without_internal_fields
from cdk_settle_testing.core.tags import with_tags_added
from cdk_settle_testing.errors import AwsError

operation = ApiOperationTable()

ENVIRONMENT = "batch environment"
QUEUE = "batch queue"
JOB_DEFINITION = "batch job definition"
JOB = "batch job"
CLIENT_EXCEPTION = "ClientException"
_ARN_RESOURCE_TYPES = {ENVIRONMENT: "compute-environment", QUEUE: "job-queue"}
_MAX_PER_ACCOUNT = 50


def timings(account: Account) -> BatchTimings:
    return account.timings_for_service(BatchTimings)


def assumptions(account: Account) -> BatchAssumptions:
    return account.assumptions_for_service(BatchAssumptions)


def client_error(message: str) -> AwsError:
    """Return a ClientException, which is the error code that Batch has for every invalid request."""
    return AwsError(CLIENT_EXCEPTION, message)


def arn_of(account: Account, table_name: str, name_or_arn: str) -> str:
    return (
        name_or_arn
        if name_or_arn.startswith("arn:")
        else account.arn("batch", f"{_ARN_RESOURCE_TYPES[table_name]}/{name_or_arn}")
    )


def undeleted_by_arn(account: Account, table_name: str) -> dict[str, ResourceRecord]:
    """Return the environments or queues that are not DELETED, by ARN. A deleted record can have the same ARN."""
    return {record["_arn"]: record for record in account.tables[table_name].values() if record["status"] != "DELETED"}


def require_record(account: Account, table_name: str, name_or_arn: str) -> ResourceRecord:
    arn = arn_of(account, table_name, name_or_arn)
    if record := undeleted_by_arn(account, table_name).get(arn):
        return record
    raise client_error(f"{arn} does not exist")


def check_name(name: str) -> None:
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", name):
        raise client_error(
            f"Name '{name}' should match a valid pattern: up to 128 letters, numbers, hyphens or underscores."
        )


def check_choice(request: JsonDict, field: str, *choices: str) -> None:
    if request.get(field, choices[0]) not in choices:
        raise client_error(f"Invalid {field} '{request[field]}'. Valid values are {', '.join(choices)}.")


def create(account: Account, table_name: str, name: str, doc: JsonDict) -> ResourceRecord:
    check_name(name)
    arn, others = arn_of(account, table_name, name), undeleted_by_arn(account, table_name)
    if arn in others:
        raise client_error("Object already exists")
    if len(others) >= _MAX_PER_ACCOUNT:
        raise client_error(
            f"Maximum number of {_ARN_RESOURCE_TYPES[table_name]} resources ({_MAX_PER_ACCOUNT}) exceeded."
        )
    doc.update(tags=with_tags_added({}, doc.get("tags", {}), CLIENT_EXCEPTION), _arn=arn)
    record = account.add_record(table_name, account.uuid(), doc, name, arn)
    account.set_status(record, "CREATING")
    return record


def reject_while_modifying(record: ResourceRecord, verb: str) -> None:
    if record["status"] not in ("VALID", "INVALID"):
        raise client_error(f"Cannot {verb}, resource {record['_arn']} is being modified.")


def describe_page(account: Account, table_name: str, field: str, request: JsonDict) -> JsonDict:
    """Return one page of a Describe operation. Batch silently omits a name that matches no resource."""
    names = request.get(field, [])
    if len(names) > 100:
        raise client_error(f"{field} can have at most 100 items.")
    arns = {arn_of(account, table_name, name) for name in names}
    found = [
        without_internal_fields(doc)
        for doc in account.read_visible_records(table_name)
        if not arns or doc["_arn"] in arns
    ]
    return paginated_response(field, found, request, error=CLIENT_EXCEPTION)


def is_fargate(environment: JsonDict) -> bool:
    return environment.get("computeResources", {}).get("type") in ("FARGATE", "FARGATE_SPOT")
