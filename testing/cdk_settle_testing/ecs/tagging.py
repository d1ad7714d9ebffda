"""The ECS operations that add, remove and list tags."""

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, ResourceRecord
from cdk_settle_testing.core.tags import with_tags_added, with_tags_removed
from cdk_settle_testing.ecs.state import (
    CLUSTER,
    INSTANCE,
    INVALID_PARAMETER,
    PROVIDER,
    SERVICE,
    TASK,
    TASK_DEFINITION,
    invalid_parameter,
    operation,
    requested_tags,
    tag_list,
)
from cdk_settle_testing.errors import AwsError


@operation
def tag_resource(account: Account, request: JsonDict) -> JsonDict:
    record = _resource(account, request["resourceArn"])
    if not request["tags"]:
        raise invalid_parameter("Tags can not be empty.")
    tags = with_tags_added(record["_tags"], requested_tags(request), INVALID_PARAMETER)
    account.edit_record(record)["_tags"] = tags
    return {}


@operation
def untag_resource(account: Account, request: JsonDict) -> JsonDict:
    record = _resource(account, request["resourceArn"])
    if not request["tagKeys"]:
        raise invalid_parameter("Tag keys can not be empty.")
    tags = with_tags_removed(record["_tags"], request["tagKeys"], INVALID_PARAMETER)
    account.edit_record(record)["_tags"] = tags
    return {}


@operation
def list_tags_for_resource(account: Account, request: JsonDict) -> JsonDict:
    doc = account.read_record(_resource(account, request["resourceArn"]))
    return {"tags": tag_list(doc) if doc else []}


def _resource(account: Account, arn: str) -> ResourceRecord:
    if not arn.startswith("arn:"):
        raise invalid_parameter(f"The ARN {arn} is not valid.")
    for table_name in (CLUSTER, SERVICE, TASK, TASK_DEFINITION, PROVIDER, INSTANCE):
        if record := account.tables[table_name].get(arn):
            if record["status"] in ("INACTIVE", "STOPPED"):
                raise invalid_parameter(f"The specified {table_name.removeprefix('ecs ')} is inactive.")
            return record
    if ":cluster/" in arn:
        raise AwsError("ClusterNotFoundException", "Cluster not found.")
    raise AwsError("ResourceNotFoundException", "The specified resource could not be found.")
