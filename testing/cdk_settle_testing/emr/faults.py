"""The faults that a test can inject into EMR."""

from cdk_settle_testing.core.records import pick_keys
from cdk_settle_testing.emr import state as emr
from cdk_settle_testing.emr.failures import BootstrapActionFailure, ClusterTerminationReason
from cdk_settle_testing.emr.lifecycle import set_running_instance_capacity
from cdk_settle_testing.faults import CommonFaults


class EmrFaults(CommonFaults):
    def emr_bootstrap_fails(self, message: str | None = None, *, action: int = 1, node: str = "primary") -> None:
        """Make the next EMR cluster end TERMINATED_WITH_ERRORS, as a bootstrap action fails on a "primary" or "core"
        node.
        """
        self._shared_faults.inject("emr bootstrap fails", BootstrapActionFailure(action, node, message))

    def emr_launch_fails(self, code: str, message: str, error_code: str | None = None) -> None:
        """Make the next EMR cluster fail while STARTING, with this StateChangeReason and this ErrorDetails code."""
        self._shared_faults.inject("emr launch fails", ClusterTerminationReason(code, message, error_code))

    def emr_step_fails(self, name: str | None = None) -> None:
        """Make the next EMR step that finishes fail. With `name`, only a step with that name fails."""
        self._shared_faults.inject(f"emr step {name} fails" if name else "emr step fails")

    def emr_step_lasts(self, name: str, seconds: float, times: int = 1) -> None:
        """Make the next EMR steps that start with this name run for this many seconds."""
        self._shared_faults.inject(f"emr step {name} lasts", seconds, times)

    def emr_nodes_are_busy(self) -> None:
        """Make the next shrink of an instance group or fleet wait for tasks until its decommissioning timeout."""
        self._shared_faults.inject("emr nodes are busy")

    def emr_resize_suspends(self, message: str = "Exceeded EC2 Instance Quota") -> None:
        """Make the next instance group or fleet that is resized or added end SUSPENDED, at its previous size."""
        self._shared_faults.inject("emr resize suspends", message)

    def emr_reconfiguration_fails(
        self, message: str = "Reconfiguration failed and was reverted to the previous successful version"
    ) -> None:
        """Make the next reconfiguration of a running EMR cluster fail, so that EMR reverts it."""
        self._shared_faults.inject("emr reconfiguration fails", message)

    def emr_scaling_policy_fails(
        self, message: str = "Failed to provision the AutoScaling policy", times: int = 1
    ) -> None:
        """Make the next automatic scaling policy that is attached to an instance group end FAILED."""
        self._shared_faults.inject("emr scaling policy fails", message, times)

    def emr_scale(self, cluster: str, count: int, nodes: str = "CORE", *, spot: int | None = None) -> None:
        """Resize the group or fleet with this role, name or id, as managed scaling would.

        A fleet's `count` is On-Demand.
        """
        with self._shared_faults.lock_account_holding_resource(cluster, emr.CLUSTER_TABLE) as (account, owner):
            for record in emr.cluster_groups_fleets_or_steps(
                account, emr.INSTANCE_GROUP_TABLE, owner
            ) + emr.cluster_groups_fleets_or_steps(account, emr.INSTANCE_FLEET_TABLE, owner):
                if nodes in pick_keys(record.doc, "Id", "Name", "InstanceGroupType", "InstanceFleetType").values():
                    doc = account.edit_record(record)
                    doc[
                        "RequestedInstanceCount"
                        if record.table_name == emr.INSTANCE_GROUP_TABLE
                        else "TargetOnDemandCapacity"
                    ] = count
                    if spot is not None and record.table_name == emr.INSTANCE_FLEET_TABLE:
                        doc["TargetSpotCapacity"] = spot
                    set_running_instance_capacity(doc)
                    return
            raise LookupError(f"{cluster} has no group or fleet called {nodes!r}")

    def emr_forget(self, cluster: str) -> None:
        """Make EMR reject a cluster's id as "not valid", as it does two months after the cluster has terminated."""
        with self._shared_faults.lock_account_holding_resource(cluster, emr.CLUSTER_TABLE) as (account, record):
            account.remove_record(record)
