"""The tables, look-ups and errors that the ECS operations share."""

from cdk_settle_testing.core.account import Account, Operations
from cdk_settle_testing.core.paging import page
from cdk_settle_testing.core.records import Doc, Record, public
from cdk_settle_testing.core.tags import Tags, with_tags
from cdk_settle_testing.ecs.assumptions import EcsAssumptions
from cdk_settle_testing.ecs.timings import EcsTimings
from cdk_settle_testing.errors import AwsError

operation = Operations()

CLUSTER = "ecs cluster"
PROVIDER = "ecs capacity provider"
SERVICE = "ecs service"
TASK = "ecs task"
TASK_DEFINITION = "ecs task definition"
INSTANCE = "ecs container instance"
INVALID = "InvalidParameterException"


def timings(account: Account) -> EcsTimings:
    return account.timings_of(EcsTimings)


def assumptions(account: Account) -> EcsAssumptions:
    return account.assumptions_of(EcsAssumptions)


def invalid(message: str) -> AwsError:
    return AwsError(INVALID, message)


def last_part(name_or_arn: str) -> str:
    return name_or_arn.rpartition("/")[2]


def cluster_arn(account: Account, name_or_arn: str) -> str:
    return name_or_arn if name_or_arn.startswith("arn:") else account.arn("ecs", f"cluster/{name_or_arn}")


def cluster_of(account: Account, request: Doc, *, tombstone: bool = False) -> Record:
    record = account.tables[CLUSTER].get(cluster_arn(account, request.get("cluster", "default")))
    if record is None:
        raise AwsError("ClusterNotFoundException", "Cluster not found.")
    if record["status"] == "INACTIVE" and not tombstone:
        raise AwsError("ClusterNotFoundException", "The referenced cluster was inactive.")
    return record


def active_cluster_of(account: Account, request: Doc) -> Record:
    cluster = cluster_of(account, request)
    if cluster["status"] != "ACTIVE":
        raise AwsError("ClientException", f"Cluster was not ACTIVE. It is {cluster['status']}.")
    return cluster


def member_arn(account: Account, noun: str, cluster: Record, name_or_arn: str) -> str:
    return account.arn("ecs", f"{noun}/{cluster['clusterName']}/{last_part(name_or_arn)}")


def members(account: Account, kind: str, cluster_arn: str) -> list[Record]:
    """Return the cluster's services, tasks or container instances that are not INACTIVE or STOPPED."""
    return [
        record
        for record in account.tables[kind].values()
        if record.doc["_cluster"] == cluster_arn and record.doc["status"] not in ("INACTIVE", "STOPPED")
    ]


def listed_members(account: Account, kind: str, request: Doc) -> list[Doc]:
    cluster = cluster_of(account, request, tombstone=True)
    return [doc for doc in account.read_all(kind) if doc["_cluster"] == cluster.key]


def describe(account: Account, kind: str, arns: list[str], limit: int) -> tuple[list[Doc], list[Doc]]:
    """Return the resources that were found, and a MISSING failure for each ARN that was not."""
    if not 1 <= len(arns) <= limit:
        raise invalid(f"The request must name between 1 and {limit} items.")
    docs = {arn: account.read(account.tables[kind].get(arn)) for arn in arns}
    missing = [{"arn": arn, "reason": "MISSING"} for arn, doc in docs.items() if doc is None]
    return [doc for doc in docs.values() if doc is not None], missing


def listing(field: str, items: list[str], request: Doc, size: int = 100) -> Doc:
    return page(field, items, request, error=INVALID, size=size)


def requested_tags(request: Doc) -> Tags:
    pairs = request.pop("tags", [])
    tags = {tag.get("key", ""): tag.get("value", "") for tag in pairs}
    if len(tags) < len(pairs):
        raise invalid("Multiple tags contain the same key.")
    return with_tags({}, tags, INVALID)


def tag_list(doc: Doc) -> list[Doc]:
    return [{"key": key, "value": value} for key, value in doc["_tags"].items()]


def shown(doc: Doc, request: Doc | None = None) -> Doc:
    """Return a resource as ECS shows it. A Describe call includes tags only on request, and a write always does."""
    wanted = request is None or "TAGS" in request.get("include", ())
    return {**public(doc), "tags": tag_list(doc) if wanted else []}
