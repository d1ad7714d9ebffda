"""The nodes of EMR clusters, as EC2's DescribeInstances shows them. Each instance group or fleet has one instance.

The source is "Tag and categorize Amazon EMR cluster resources" in the EMR Management Guide.
"""

from collections.abc import Iterator

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, ResourceRecord
from cdk_settle_testing.emr.state import (
    CLUSTER_TABLE,
    INSTANCE_FLEET_TABLE,
    INSTANCE_GROUP_TABLE,
    TERMINATED_STATES,
    emr_timings,
)

_EC2_STATE_BY_CLUSTER_STATE = {
    "STARTING": "pending",
    "TERMINATING": "shutting-down",
    **dict.fromkeys(TERMINATED_STATES, "terminated"),
}


def emr_nodes_as_ec2_instances(account: Account) -> Iterator[JsonDict]:
    for table_name in (INSTANCE_GROUP_TABLE, INSTANCE_FLEET_TABLE):
        for group_or_fleet in account.tables[table_name].values():
            cluster = account.tables[CLUSTER_TABLE].get(group_or_fleet["_cluster"])
            if cluster and _has_launched_nodes(account, cluster):
                yield _describe_node_as_ec2_instance(cluster, group_or_fleet)


def _has_launched_nodes(account: Account, cluster: ResourceRecord) -> bool:
    launch = cluster.history[0][0] + emr_timings(account).emr_node_lag
    began_to_end = next((time for time, state in cluster.history if state == "TERMINATING"), account.now)
    return began_to_end >= launch or any(state == "BOOTSTRAPPING" for _, state in cluster.history)


def _describe_node_as_ec2_instance(cluster: ResourceRecord, group_or_fleet: ResourceRecord) -> JsonDict:
    role = group_or_fleet.doc.get("InstanceGroupType") or group_or_fleet["InstanceFleetType"]
    side, network = "Master" if role == "MASTER" else "Slave", cluster["Ec2InstanceAttributes"]
    groups = [network.get(f"EmrManaged{side}SecurityGroup"), *network.get(f"Additional{side}SecurityGroups", ())]
    state = _EC2_STATE_BY_CLUSTER_STATE.get(cluster["status"], "running")
    tags = {"aws:elasticmapreduce:job-flow-id": cluster.key, "aws:elasticmapreduce:instance-group-role": role}
    return {
        "InstanceId": f"i-{int(group_or_fleet.key[3:], 36):017x}",
        "State": {"Name": state},
        "SecurityGroups": [{"GroupId": one} for one in groups if one and state != "terminated"],
        "Tags": [{"Key": key, "Value": value} for key, value in {**cluster["_tags"], **tags}.items()],
    }
