"""The Batch operations on job definitions."""

import json

from cdk_settle_testing.batch.state import (
    CLIENT_EXCEPTION_CODE,
    JOB_DEFINITION_TABLE,
    client_exception,
    operation,
    validate_resource_name,
)
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.paging import paginated_response
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, pick_keys
from cdk_settle_testing.core.tags import with_tags_added


@operation
def register_job_definition(account: Account, request: JsonDict) -> JsonDict:
    name = request["jobDefinitionName"]
    validate_resource_name(name)
    if not request.keys() & {"containerProperties", "ecsProperties", "eksProperties", "nodeProperties"}:
        raise client_exception("A job definition needs container, ECS, EKS or node properties.")
    if len(json.dumps(request)) > 24 * 1024:
        raise client_exception("Job definition size must be less than 24 KiB.")
    revision = len(_job_definition_revisions(account, name)) + 1
    arn = account.arn("batch", f"job-definition/{name}:{revision}")
    tags = with_tags_added({}, request.get("tags", {}), CLIENT_EXCEPTION_CODE)
    doc = {"parameters": {}, **request, "jobDefinitionArn": arn, "revision": revision, "tags": tags}
    account.set_status(account.add_record(JOB_DEFINITION_TABLE, arn, doc), "ACTIVE")
    return pick_keys(doc, "jobDefinitionName", "jobDefinitionArn", "revision")


@operation
def describe_job_definitions(account: Account, request: JsonDict) -> JsonDict:
    wanted = pick_keys(request, "jobDefinitionName", "status")
    arns = {_job_definition_arn(account, name) for name in request.get("jobDefinitions", ())}
    found = [
        doc
        for doc in reversed(account.read_eventually_consistent_records(JOB_DEFINITION_TABLE))
        if wanted.items() <= doc.items() and (not arns or doc["jobDefinitionArn"] in arns)
    ]
    return paginated_response("jobDefinitions", found, request, error=CLIENT_EXCEPTION_CODE)


@operation
def deregister_job_definition(account: Account, request: JsonDict) -> JsonDict:
    arn = _job_definition_arn(account, request["jobDefinition"])
    if not (record := account.tables[JOB_DEFINITION_TABLE].get(arn)):
        raise client_exception(f"{arn} does not exist")
    account.edit_record(record)
    account.set_status(record, "INACTIVE")
    return {}


def require_active_job_definition(account: Account, name: str) -> ResourceRecord:
    """Return the active job definition with this ARN or "name:revision", or the latest revision with this name."""
    exact = account.tables[JOB_DEFINITION_TABLE].get(_job_definition_arn(account, name))
    for record in [exact] if exact else reversed(_job_definition_revisions(account, name.rpartition("/")[2])):
        if record["status"] == "ACTIVE":
            return record
    raise client_exception(f"JobDefinition {name} does not exist or is not active.")


def _job_definition_arn(account: Account, name: str) -> str:
    return name if name.startswith("arn:") else account.arn("batch", f"job-definition/{name}")


def _job_definition_revisions(account: Account, name: str) -> list[ResourceRecord]:
    return [record for record in account.tables[JOB_DEFINITION_TABLE].values() if record["jobDefinitionName"] == name]
