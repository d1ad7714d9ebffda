"""The ECS operations that add, remove and list tags."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, ResourceRecord
from cdk_settle_testing.core.tags import with_tags_added, with_tags_removed
from cdk_settle_testing.ecs.state import (
    CAPACITY_PROVIDER_TABLE,
    CLUSTER_TABLE,
    CONTAINER_INSTANCE_TABLE,
    INVALID_PARAMETER_CODE,
    SERVICE_TABLE,
    TASK_DEFINITION_TABLE,
    TASK_TABLE,
    invalid_parameter_error,
    operation,
    pop_tags_from_request,
    tags_as_key_value_list,
)
from cdk_settle_testing.errors import AwsError


@operation
def tag_resource(account: Account, request: JsonDict) -> JsonDict:
    record = _require_resource_by_arn(account, request["resourceArn"])
    if not request["tags"]:
        raise invalid_parameter_error("Tags can not be empty.")
    tags = with_tags_added(record["_tags"], pop_tags_from_request(request), INVALID_PARAMETER_CODE)
    account.edit_record(record)["_tags"] = tags
    return {}


@operation
def untag_resource(account: Account, request: JsonDict) -> JsonDict:
    record = _require_resource_by_arn(account, request["resourceArn"])
    if not request["tagKeys"]:
        raise invalid_parameter_error("Tag keys can not be empty.")
    tags = with_tags_removed(record["_tags"], request["tagKeys"], INVALID_PARAMETER_CODE)
    account.edit_record(record)["_tags"] = tags
    return {}


@operation
def list_tags_for_resource(account: Account, request: JsonDict) -> JsonDict:
    doc = account.read_record(_require_resource_by_arn(account, request["resourceArn"]))
    return {"tags": tags_as_key_value_list(doc) if doc else []}


def _require_resource_by_arn(account: Account, arn: str) -> ResourceRecord:
    if not arn.startswith("arn:"):
        raise invalid_parameter_error(f"The ARN {arn} is not valid.")
    for table_name in (
        CLUSTER_TABLE,
        SERVICE_TABLE,
        TASK_TABLE,
        TASK_DEFINITION_TABLE,
        CAPACITY_PROVIDER_TABLE,
        CONTAINER_INSTANCE_TABLE,
    ):
        if record := account.tables[table_name].get(arn):
            if record["status"] in ("INACTIVE", "STOPPED"):
                raise invalid_parameter_error(f"The specified {table_name.removeprefix('ecs ')} is inactive.")
            return record
    if ":cluster/" in arn:
        raise AwsError("ClusterNotFoundException", "Cluster not found.")
    raise AwsError("ResourceNotFoundException", "The specified resource could not be found.")
