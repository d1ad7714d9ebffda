"""Emulates how Batch scales the desired vCPUs of an EC2 or Spot compute environment."""

from cdk_settle_testing.batch.state import JOB, timings
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import ResourceRecord

_NODE_VCPUS = 4


def active_jobs(account: Account, environment: ResourceRecord) -> list[ResourceRecord]:
    jobs = (job for job in account.tables[JOB].values() if job["status"] in ("STARTING", "RUNNING"))
    return [job for job in jobs if job["_environment"] == environment.key]


def scale_out(account: Account, environment: ResourceRecord) -> None:
    if "desiredvCpus" in (resources := environment.doc.get("computeResources", {})):
        resources["desiredvCpus"] = max(resources["desiredvCpus"], _needed_vcpus(account, environment))


def scale_in_later(account: Account, environment: ResourceRecord) -> None:
    """Schedule the termination of idle instances, down to minvCpus. Batch does so even in a DISABLED environment."""

    def scale_in() -> None:
        resources = environment["computeResources"]
        resources["desiredvCpus"] = min(resources["desiredvCpus"], _needed_vcpus(account, environment))

    if environment.doc.get("computeResources", {}).get("desiredvCpus"):
        account.schedule_transition(environment, timings(account).batch_scaling_in, scale_in)


def _needed_vcpus(account: Account, environment: ResourceRecord) -> int:
    """Return the vCPUs that the environment needs for its jobs, or those that the fault `batch_scale` set."""
    resources = environment["computeResources"]
    work = max(environment.doc.get("_demand", 0), _NODE_VCPUS * len(active_jobs(account, environment)))
    return int(max(resources["minvCpus"], min(work, resources["maxvCpus"])))
