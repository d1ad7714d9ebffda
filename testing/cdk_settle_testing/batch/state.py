"""The tables, look-ups and errors that the Batch operations share."""

import re

from cdk_settle_testing.batch.assumptions import BatchAssumptions
from cdk_settle_testing.batch.timings import BatchTimings
from cdk_settle_testing.core.account import Account, Operations
from cdk_settle_testing.core.paging import page
from cdk_settle_testing.core.records import Doc, Record, public
from cdk_settle_testing.core.tags import with_tags
from cdk_settle_testing.errors import AwsError

operation = Operations()

ENVIRONMENT = "batch environment"
QUEUE = "batch queue"
JOB_DEFINITION = "batch job definition"
JOB = "batch job"
CLIENT = "ClientException"
_NOUNS = {ENVIRONMENT: "compute-environment", QUEUE: "job-queue"}
_QUOTA = 50


def timings(account: Account) -> BatchTimings:
    return account.timings_of(BatchTimings)


def assumptions(account: Account) -> BatchAssumptions:
    return account.assumptions_of(BatchAssumptions)


def refused(message: str) -> AwsError:
    """Return a ClientException, which is the error code that Batch has for every invalid request."""
    return AwsError(CLIENT, message)


def arn_of(account: Account, kind: str, name_or_arn: str) -> str:
    return name_or_arn if name_or_arn.startswith("arn:") else account.arn("batch", f"{_NOUNS[kind]}/{name_or_arn}")


def living(account: Account, kind: str) -> dict[str, Record]:
    """Return the environments or queues that are not DELETED, by ARN. A deleted record can have the same ARN."""
    return {record["_arn"]: record for record in account.tables[kind].values() if record["status"] != "DELETED"}


def existing(account: Account, kind: str, name_or_arn: str) -> Record:
    arn = arn_of(account, kind, name_or_arn)
    if record := living(account, kind).get(arn):
        return record
    raise refused(f"{arn} does not exist")


def check_name(name: str) -> None:
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", name):
        raise refused(
            f"Name '{name}' should match a valid pattern: up to 128 letters, numbers, hyphens or underscores."
        )


def check_choice(request: Doc, field: str, *choices: str) -> None:
    if request.get(field, choices[0]) not in choices:
        raise refused(f"Invalid {field} '{request[field]}'. Valid values are {', '.join(choices)}.")


def create(account: Account, kind: str, name: str, doc: Doc) -> Record:
    check_name(name)
    arn, others = arn_of(account, kind, name), living(account, kind)
    if arn in others:
        raise refused("Object already exists")
    if len(others) >= _QUOTA:
        raise refused(f"Maximum number of {_NOUNS[kind]} resources ({_QUOTA}) exceeded.")
    doc.update(tags=with_tags({}, doc.get("tags", {}), CLIENT), _arn=arn)
    record = account.add(kind, account.uuid(), doc, name, arn)
    account.enter(record, "CREATING")
    return record


def refuse_while_busy(record: Record, verb: str) -> None:
    if record["status"] not in ("VALID", "INVALID"):
        raise refused(f"Cannot {verb}, resource {record['_arn']} is being modified.")


def described(account: Account, kind: str, field: str, request: Doc) -> Doc:
    """Return one page of a Describe operation. Batch silently omits a name that matches no resource."""
    names = request.get(field, [])
    if len(names) > 100:
        raise refused(f"{field} can have at most 100 items.")
    arns = {arn_of(account, kind, name) for name in names}
    found = [public(doc) for doc in account.read_all(kind) if not arns or doc["_arn"] in arns]
    return page(field, found, request, error=CLIENT)


def is_fargate(environment: Doc) -> bool:
    return environment.get("computeResources", {}).get("type") in ("FARGATE", "FARGATE_SPOT")
