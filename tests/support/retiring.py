"""Resources that are replaced while they are busy."""

from tests.support import steps, work
from tests.support.stacks import live
from tests.support.templates import batch_environment, emr_cluster
from tests.support.work import with_queue

BRISK = {"stale_reads": 2, "listing_lag": 20, "emr_starting": 12, "emr_terminating": 12}
NEXT = {"release_label": "emr-7.6.0"}


class Emr:
    def __init__(self, **always):
        self._always = always

    def template(self, generation, **props):
        return emr_cluster(release_label=f"emr-7.{5 + generation}.0", **self._always, **props)

    def start(self, cloud, held, seconds):
        steps.submit(cloud, held, seconds=seconds)
        return lambda: steps.states(cloud, held) == {"COMPLETED": 1}


class Batch:
    def template(self, generation, **props):
        return batch_environment(compute_environment_name=f"jobs-{generation}", also=with_queue, **props)

    def start(self, cloud, held, seconds):
        job = work.submit_job(cloud, seconds)
        return lambda: work.job_status(cloud, job) == "SUCCEEDED"


BUSY = {
    "emr": Emr(),
    "three primary nodes": Emr(primary_instance_count=3, core_instance_count=4, vpc=lambda kit: kit.vpc),
    "batch": Batch(),
}


def retire(cloud, stack, kind, seconds):
    """Returns the ids of the old and the new one, and a test of whether the work has succeeded."""
    old = stack.create(kind.template(0)).physical_id
    has_succeeded = kind.start(cloud, old, seconds)
    new = stack.update(kind.template(1))
    assert (live(cloud), new.result.failures) == (sorted([old, new.physical_id]), [])
    return old, new.physical_id, has_succeeded
