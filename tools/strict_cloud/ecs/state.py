"""What the ECS operations share: tables, look-ups and errors."""

from strict_cloud.errors import AwsError
from strict_cloud.paging import page
from strict_cloud.records import Doc, Record, public
from strict_cloud.tags import Tags, with_tags
from strict_cloud.world import Operations, World

operation = Operations()

CLUSTER = "ecs cluster"
PROVIDER = "ecs capacity provider"
SERVICE = "ecs service"
TASK = "ecs task"
TASK_DEFINITION = "ecs task definition"
INSTANCE = "ecs container instance"
INVALID = "InvalidParameterException"


def invalid(message: str) -> AwsError:
    return AwsError(INVALID, message)


def last_part(name_or_arn: str) -> str:
    return name_or_arn.rpartition("/")[2]


def cluster_arn(world: World, name_or_arn: str) -> str:
    return name_or_arn if name_or_arn.startswith("arn:") else world.arn("ecs", f"cluster/{name_or_arn}")


def cluster_of(world: World, request: Doc, *, tombstone: bool = False) -> Record:
    record = world.tables[CLUSTER].get(cluster_arn(world, request.get("cluster", "default")))
    if record is None:
        raise AwsError("ClusterNotFoundException", "Cluster not found.")
    if record["status"] == "INACTIVE" and not tombstone:
        raise AwsError("ClusterNotFoundException", "The referenced cluster was inactive.")
    return record


def active_cluster_of(world: World, request: Doc) -> Record:
    cluster = cluster_of(world, request)
    if cluster["status"] != "ACTIVE":
        raise AwsError("ClientException", f"Cluster was not ACTIVE. It is {cluster['status']}.")
    return cluster


def member_arn(world: World, noun: str, cluster: Record, name_or_arn: str) -> str:
    return world.arn("ecs", f"{noun}/{cluster['clusterName']}/{last_part(name_or_arn)}")


def members(world: World, kind: str, cluster_arn: str) -> list[Record]:
    """The cluster's services, tasks or instances that have not ended."""
    return [
        record
        for record in world.tables[kind].values()
        if record.doc["_cluster"] == cluster_arn and record.doc["status"] not in ("INACTIVE", "STOPPED")
    ]


def listed_members(world: World, kind: str, request: Doc) -> list[Doc]:
    cluster = cluster_of(world, request, tombstone=True)
    return [doc for doc in world.read_all(kind) if doc["_cluster"] == cluster.key]


def describe(world: World, kind: str, arns: list[str], limit: int) -> tuple[list[Doc], list[Doc]]:
    """The documents found, and a MISSING failure for each of the others."""
    if not 1 <= len(arns) <= limit:
        raise invalid(f"The request must name between 1 and {limit} items.")
    docs = {arn: world.read(world.tables[kind].get(arn)) for arn in arns}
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
    """A describe call shows tags only when asked to; the reply to a write always does."""
    wanted = request is None or "TAGS" in request.get("include", ())
    return {**public(doc), "tags": tag_list(doc) if wanted else []}
