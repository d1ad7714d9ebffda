"""The tables, look-ups and errors that the ECS operations share."""

from cdk_settle_testing.core.account import Account, ApiOperationTable
from cdk_settle_testing.core.paging import paginated_response
from cdk_settle_testing.core.records import JsonDict, ResourceRecord, without_internal_fields
from cdk_settle_testing.core.tags import Tags, with_tags_added
from cdk_settle_testing.ecs.assumptions import EcsAssumptions
from cdk_settle_testing.ecs.timings import EcsTimings
from cdk_settle_testing.errors import AwsError

operation = ApiOperationTable()

CLUSTER_TABLE = "ecs cluster"
CAPACITY_PROVIDER_TABLE = "ecs capacity provider"
SERVICE_TABLE = "ecs service"
TASK_TABLE = "ecs task"
TASK_DEFINITION_TABLE = "ecs task definition"
CONTAINER_INSTANCE_TABLE = "ecs container instance"
INVALID_PARAMETER_CODE = "InvalidParameterException"


def ecs_timings(account: Account) -> EcsTimings:
    return account.timings_for_service(EcsTimings)


def ecs_assumptions(account: Account) -> EcsAssumptions:
    return account.assumptions_for_service(EcsAssumptions)


def invalid_parameter_error(message: str) -> AwsError:
    return AwsError(INVALID_PARAMETER_CODE, message)


def name_from_arn(name_or_arn: str) -> str:
    return name_or_arn.rpartition("/")[2]


def cluster_arn(account: Account, name_or_arn: str) -> str:
    return name_or_arn if name_or_arn.startswith("arn:") else account.arn("ecs", f"cluster/{name_or_arn}")


def require_cluster_named_in_request(
    account: Account, request: JsonDict, *, allow_inactive: bool = False
) -> ResourceRecord:
    record = account.tables[CLUSTER_TABLE].get(cluster_arn(account, request.get("cluster", "default")))
    if record is None:
        raise AwsError("ClusterNotFoundException", "Cluster not found.")
    if record["status"] == "INACTIVE" and not allow_inactive:
        raise AwsError("ClusterNotFoundException", "The referenced cluster was inactive.")
    return record


def require_active_cluster(account: Account, request: JsonDict) -> ResourceRecord:
    cluster = require_cluster_named_in_request(account, request)
    if cluster["status"] != "ACTIVE":
        raise AwsError("ClientException", f"Cluster was not ACTIVE. It is {cluster['status']}.")
    return cluster


def arn_within_cluster(account: Account, noun: str, cluster: ResourceRecord, name_or_arn: str) -> str:
    return account.arn("ecs", f"{noun}/{cluster['clusterName']}/{name_from_arn(name_or_arn)}")


def active_resources_in_cluster(account: Account, table_name: str, cluster_arn: str) -> list[ResourceRecord]:
    """Return the cluster's services, tasks or container instances that are not INACTIVE or STOPPED."""
    return [
        record
        for record in account.tables[table_name].values()
        if record.doc["_cluster"] == cluster_arn and record.doc["status"] not in ("INACTIVE", "STOPPED")
    ]


def list_resources_in_cluster(account: Account, table_name: str, request: JsonDict) -> list[JsonDict]:
    cluster = require_cluster_named_in_request(account, request, allow_inactive=True)
    return [doc for doc in account.read_eventually_consistent_records(table_name) if doc["_cluster"] == cluster.key]


def describe_resources_by_arn(
    account: Account, table_name: str, arns: list[str], limit: int
) -> tuple[list[JsonDict], list[JsonDict]]:
    """Return the ECS resources that were found, and a MISSING failure for each ARN that was not."""
    if not 1 <= len(arns) <= limit:
        raise invalid_parameter_error(f"The request must name between 1 and {limit} items.")
    docs = {arn: account.read_record(account.tables[table_name].get(arn)) for arn in arns}
    missing = [{"arn": arn, "reason": "MISSING"} for arn, doc in docs.items() if doc is None]
    return [doc for doc in docs.values() if doc is not None], missing


def paginated_list_response(field: str, items: list[str], request: JsonDict, size: int = 100) -> JsonDict:
    return paginated_response(field, items, request, error=INVALID_PARAMETER_CODE, size=size)


def pop_tags_from_request(request: JsonDict) -> Tags:
    pairs = request.pop("tags", [])
    tags = {tag.get("key", ""): tag.get("value", "") for tag in pairs}
    if len(tags) < len(pairs):
        raise invalid_parameter_error("Multiple tags contain the same key.")
    return with_tags_added({}, tags, INVALID_PARAMETER_CODE)


def tags_as_key_value_list(doc: JsonDict) -> list[JsonDict]:
    return [{"key": key, "value": value} for key, value in doc["_tags"].items()]


def resource_as_api_response(doc: JsonDict, request: JsonDict | None = None) -> JsonDict:
    """Return a resource as ECS shows it. A Describe call includes tags only on request, and a write always does."""
    wanted = request is None or "TAGS" in request.get("include", ())
    return {**without_internal_fields(doc), "tags": tags_as_key_value_list(doc) if wanted else []}
