"""The faults that a test can inject into ECS."""

from cdk_settle_testing.faults import CommonFaults


class EcsFaults(CommonFaults):
    def ecs_role_race(self, times: int = 3) -> None:
        """Make the next CreateCluster and PutClusterCapacityProviders calls fail to assume the service-linked role."""
        self._shared_faults.inject("ecs role race", times=times)

    def ecs_cluster_fails(self) -> None:
        """Make the next new ECS cluster end in the status FAILED."""
        self._shared_faults.inject("ecs cluster fails")

    def ecs_attachments_fail(self, times: int = 1) -> None:
        """Make the next update of a cluster's attachments end in UPDATE_FAILED, with its providers unchanged."""
        self._shared_faults.inject("ecs attachments fail", times=times)
