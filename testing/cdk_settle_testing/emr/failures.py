"""The ErrorDetails of a failed cluster and the FailureDetails of a failed step, as EMR documents them."""

from dataclasses import dataclass, field

from cdk_settle_testing.core.records import JsonDict, ResourceRecord, without_internal_fields

SAMPLE_STEP_LOG_EXCERPT = "Exception in thread main: a line that EMR copied from the step's log"


@dataclass(frozen=True)
class ClusterTerminationReason:
    code: str
    message: str
    error_code: str | None = None
    error_data: dict[str, str] = field(default_factory=dict)

    @property
    def error_details(self) -> list[JsonDict] | None:
        # The EMR guide does not say how ErrorData is split into maps, so the emulator gives each key its own map.
        data = [{key: value} for key, value in self.error_data.items()]
        detail = {"ErrorCode": self.error_code, "ErrorData": data, "ErrorMessage": self.message}
        return [detail] if self.error_code else None


@dataclass(frozen=True)
class BootstrapActionFailure:
    action_number: int
    node_role: str
    message: str | None

    def termination_reason(self, cluster: ResourceRecord, instance_id: str) -> ClusterTerminationReason:
        failed = f"bootstrap action {self.action_number} returned a non-zero return code"
        if self.node_role != "primary":
            # The EMR guide has no error code for a bootstrap failure on a core node.
            message = f"On 2 slave instances (including {instance_id}), {failed}"
            return ClusterTerminationReason("BOOTSTRAP_FAILURE", self.message or message)
        data = {"primary-instance-id": instance_id, "bootstrap-action": str(self.action_number), "return-code": "1"}
        for action in cluster["_bootstrap_actions"][self.action_number - 1 : self.action_number]:
            data["amazon-s3-path"] = action["ScriptPath"]
        message = self.message or f"On the master instance ({instance_id}), {failed}"
        return ClusterTerminationReason(
            "BOOTSTRAP_FAILURE", message, "BOOTSTRAP_FAILURE_PRIMARY_WITH_NON_ZERO_CODE", data
        )


def step_failure_details(cluster: ResourceRecord, step: ResourceRecord) -> JsonDict:
    logs = step.doc.get("LogUri") or cluster.doc.get("LogUri")
    folder = logs and f"{logs.replace('s3n://', 's3://').rstrip('/')}/{cluster.key}/steps/{step.key}/"
    return without_internal_fields({"Reason": "Unknown Error.", "Message": SAMPLE_STEP_LOG_EXCERPT, "LogFile": folder})
