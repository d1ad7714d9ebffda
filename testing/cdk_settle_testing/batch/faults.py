"""The faults that a test can inject into Batch."""

from cdk_settle_testing.batch.environments import invalidate
from cdk_settle_testing.batch.launching import set_image_status
from cdk_settle_testing.batch.state import ENVIRONMENT
from cdk_settle_testing.faults import CommonFaults


class BatchFaults(CommonFaults):
    def batch_creates_invalid(self, times: int = 1, reason: str | None = None) -> None:
        """The next environments settle INVALID; by default as if their role had not propagated."""
        self._board.inject("batch create is invalid", reason or True, times)

    def batch_invalidate(
        self, environment: str, reason: str = "CLIENT_ERROR - The security group does not exist"
    ) -> None:
        """Turn it INVALID now. An update of its role or compute resources repairs it, if they are sound."""
        with self._board.turn_with(environment, ENVIRONMENT) as (account, record):
            account.write(record)
            invalidate(account, record, reason)

    def batch_deletes_invalid(
        self, times: int = 1, reason: str = "CLIENT_ERROR - The compute environment's resources could not be deleted"
    ) -> None:
        """The next deletes go from DELETING back to INVALID."""
        self._board.inject("batch delete is invalid", reason, times)

    def batch_job_lasts(self, name: str, seconds: float, times: int = 1) -> None:
        """The next jobs of that name to start run for this long."""
        self._board.inject(f"batch job {name} lasts", seconds, times)

    def batch_scale(self, environment: str, vcpus: int) -> None:
        """Batch moves the desired vCPUs of an EC2 or Spot environment."""
        with self._board.turn_with(environment, ENVIRONMENT) as (account, record):
            doc = account.write(record)
            resources = doc.get("computeResources", {})
            if "minvCpus" not in resources or not resources["minvCpus"] <= vcpus <= resources["maxvCpus"]:
                raise ValueError(f"Batch would not scale {environment} to {vcpus}: it needs EC2 limits that allow it")
            resources["desiredvCpus"] = doc["_demand"] = vcpus

    def batch_allows_amazon_linux_2(self) -> None:
        """The next environment with Batch's Amazon Linux 2 images is made, as it was until 2026-06-30."""
        self._board.inject("batch allows amazon linux 2")

    def batch_image_is_outdated(self, environment: str) -> None:
        """Batch releases a newer version of the images that an EC2 or Spot environment runs."""
        with self._board.turn_with(environment, ENVIRONMENT) as (account, record):
            doc = account.write(record)
            set_image_status(doc["computeResources"], "UPDATE_AVAILABLE")
