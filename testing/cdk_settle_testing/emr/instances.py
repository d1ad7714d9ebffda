"""EMR's ListInstances operation. A cluster's first instances stay listed for 30 days, even after they terminate."""

from collections.abc import Iterator
from datetime import timedelta

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc
from cdk_settle_testing.emr.state import FLEET, GROUP, listing, nodes_for, operation, read_parts, running_in


@operation
def list_instances(account: Account, request: Doc) -> Doc:
    roles = request.get("InstanceGroupTypes") or [request.get("InstanceFleetType")]
    pools = [doc for kind in (GROUP, FLEET) for doc in read_parts(account, kind, request["ClusterId"])]
    wanted = [
        one for one in pools if roles == [None] or one.get("InstanceGroupType", one.get("InstanceFleetType")) in roles
    ]
    return listing("Instances", [instance for pool in wanted for instance in _instances(account, pool)], request)


def _instances(account: Account, pool: Doc) -> Iterator[Doc]:
    created = pool["_timeline"]["CreationDateTime"]
    first, running = pool.get("_first_size", 0), nodes_for(pool, running_in(pool))
    is_recent = account.timestamp() - created < timedelta(days=30)
    for number in range(max(running, first if is_recent else 0)):
        yield {
            "Id": f"ci-{pool['Id'][3:]}{number}",
            "InstanceGroupId" if "InstanceGroupType" in pool else "InstanceFleetId": pool["Id"],
            "Status": {
                "State": "RUNNING" if number < running else "TERMINATED",
                "Timeline": {"CreationDateTime": created if number < first else account.timestamp()},
            },
        }
