"""EMR's ListInstances operation. A cluster's first instances stay listed for 30 days, even after they terminate."""

from collections.abc import Iterator
from datetime import timedelta

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict
from cdk_settle_testing.emr.state import (
    INSTANCE_FLEET_TABLE,
    INSTANCE_GROUP_TABLE,
    node_count_for_capacity,
    operation,
    paginated_list_response,
    read_groups_fleets_or_steps,
    running_instance_capacity,
)


@operation
def list_instances(account: Account, request: JsonDict) -> JsonDict:
    roles = request.get("InstanceGroupTypes") or [request.get("InstanceFleetType")]
    groups_and_fleets = [
        doc
        for table_name in (INSTANCE_GROUP_TABLE, INSTANCE_FLEET_TABLE)
        for doc in read_groups_fleets_or_steps(account, table_name, request["ClusterId"])
    ]
    wanted = [
        one
        for one in groups_and_fleets
        if roles == [None] or one.get("InstanceGroupType", one.get("InstanceFleetType")) in roles
    ]
    return paginated_list_response(
        "Instances",
        [instance for group_or_fleet in wanted for instance in _instances_of_group_or_fleet(account, group_or_fleet)],
        request,
    )


def _instances_of_group_or_fleet(account: Account, group_or_fleet: JsonDict) -> Iterator[JsonDict]:
    created = group_or_fleet["_timeline"]["CreationDateTime"]
    first, running = (
        group_or_fleet.get("_first_size", 0),
        node_count_for_capacity(group_or_fleet, running_instance_capacity(group_or_fleet)),
    )
    is_recent = account.timestamp() - created < timedelta(days=30)
    for number in range(max(running, first if is_recent else 0)):
        yield {
            "Id": f"ci-{group_or_fleet['Id'][3:]}{number}",
            "InstanceGroupId" if "InstanceGroupType" in group_or_fleet else "InstanceFleetId": group_or_fleet["Id"],
            "Status": {
                "State": "RUNNING" if number < running else "TERMINATED",
                "Timeline": {"CreationDateTime": created if number < first else account.timestamp()},
            },
        }
