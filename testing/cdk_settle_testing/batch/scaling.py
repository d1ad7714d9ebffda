"""Emulates how Batch scales the desired vCPUs of an EC2 or Spot compute environment."""

from cdk_settle_testing.batch.state import JOB_TABLE, batch_timings
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import ResourceRecord

_VCPUS_PER_INSTANCE = 4


def active_jobs_in_environment(account: Account, environment: ResourceRecord) -> list[ResourceRecord]:
    jobs = (job for job in account.tables[JOB_TABLE].values() if job["status"] in ("STARTING", "RUNNING"))
    return [job for job in jobs if job["_environment"] == environment.key]


def scale_out_desired_vcpus(account: Account, environment: ResourceRecord) -> None:
    if "desiredvCpus" in (resources := environment.doc.get("computeResources", {})):
        resources["desiredvCpus"] = max(resources["desiredvCpus"], _vcpus_needed_for_jobs(account, environment))


def schedule_vcpu_scale_in(account: Account, environment: ResourceRecord) -> None:
    """Schedule the termination of idle instances, down to minvCpus. Batch does so even in a DISABLED environment."""

    def scale_in() -> None:
        resources = environment["computeResources"]
        resources["desiredvCpus"] = min(resources["desiredvCpus"], _vcpus_needed_for_jobs(account, environment))

    if environment.doc.get("computeResources", {}).get("desiredvCpus"):
        account.schedule_state_transition(environment, batch_timings(account).batch_scaling_in, scale_in)


def _vcpus_needed_for_jobs(account: Account, environment: ResourceRecord) -> int:
    """Return the vCPUs that the environment's jobs need, or the higher demand that a test has injected."""
    resources = environment["computeResources"]
    work = max(
        environment.doc.get("_demand", 0), _VCPUS_PER_INSTANCE * len(active_jobs_in_environment(account, environment))
    )
    return int(max(resources["minvCpus"], min(work, resources["maxvCpus"])))
