"""The faults that a test can inject into ECS."""

from cdk_settle_testing.faults import CommonFaults


class EcsFaults(CommonFaults):
    def ecs_role_race(self, times: int = 3) -> None:
        """CreateCluster and PutClusterCapacityProviders cannot assume the service-linked role."""
        self._board.inject("ecs role race", times=times)

    def ecs_cluster_fails(self) -> None:
        """The next cluster ends FAILED."""
        self._board.inject("ecs cluster fails")

    def ecs_attachments_fail(self, times: int = 1) -> None:
        """The next change of attachments ends UPDATE_FAILED, with the providers as they were."""
        self._board.inject("ecs attachments fail", times=times)
