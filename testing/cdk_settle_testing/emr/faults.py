"""The faults that a test can inject into EMR."""

from cdk_settle_testing.core.records import pick
from cdk_settle_testing.emr import state as emr
from cdk_settle_testing.emr.failures import BootstrapFailure, Ending
from cdk_settle_testing.emr.lifecycle import fill
from cdk_settle_testing.faults import CommonFaults


class EmrFaults(CommonFaults):
    def emr_bootstrap_fails(self, message: str | None = None, *, action: int = 1, node: str = "primary") -> None:
        """The next cluster ends TERMINATED_WITH_ERRORS, as that action fails on a "primary" or a "core" node."""
        self._board.inject("emr bootstrap fails", BootstrapFailure(action, node, message))

    def emr_launch_fails(self, code: str, message: str, error_code: str | None = None) -> None:
        """The next cluster ends while STARTING, with this StateChangeReason and this code in its ErrorDetails."""
        self._board.inject("emr launch fails", Ending(code, message, error_code))

    def emr_step_fails(self, name: str | None = None) -> None:
        """The next step to finish, or the next of that name, fails."""
        self._board.inject(f"emr step {name} fails" if name else "emr step fails")

    def emr_step_lasts(self, name: str, seconds: float, times: int = 1) -> None:
        """The next steps of that name to start run for this long."""
        self._board.inject(f"emr step {name} lasts", seconds, times)

    def emr_nodes_are_busy(self) -> None:
        """The next shrink waits for tasks that do not end, until its decommissioning timeout."""
        self._board.inject("emr nodes are busy")

    def emr_resize_suspends(self, message: str = "Exceeded EC2 Instance Quota") -> None:
        """The next group or fleet that is resized or added ends SUSPENDED, at the size that it had."""
        self._board.inject("emr resize suspends", message)

    def emr_reconfiguration_fails(
        self, message: str = "Reconfiguration failed and was reverted to the previous successful version"
    ) -> None:
        """The next change of a running cluster's configurations fails, and EMR reverts it."""
        self._board.inject("emr reconfiguration fails", message)

    def emr_scaling_policy_fails(
        self, message: str = "Failed to provision the AutoScaling policy", times: int = 1
    ) -> None:
        """The next custom scaling policy of an instance group ends FAILED."""
        self._board.inject("emr scaling policy fails", message, times)

    def emr_scale(self, cluster: str, count: int, nodes: str = "CORE", *, spot: int | None = None) -> None:
        """Managed scaling moves the group or fleet with that role, name or id. For a fleet, `count` is on-demand."""
        with self._board.turn_with(cluster, emr.CLUSTER) as (account, owner):
            for record in emr.parts(account, emr.GROUP, owner) + emr.parts(account, emr.FLEET, owner):
                if nodes in pick(record.doc, "Id", "Name", "InstanceGroupType", "InstanceFleetType").values():
                    doc = account.write(record)
                    doc["RequestedInstanceCount" if record.kind == emr.GROUP else "TargetOnDemandCapacity"] = count
                    if spot is not None and record.kind == emr.FLEET:
                        doc["TargetSpotCapacity"] = spot
                    fill(doc)
                    return
            raise LookupError(f"{cluster} has no group or fleet called {nodes!r}")

    def emr_forget(self, cluster: str) -> None:
        """The id becomes "not valid", as it does two months after termination."""
        with self._board.turn_with(cluster, emr.CLUSTER) as (account, record):
            account.forget(record)
