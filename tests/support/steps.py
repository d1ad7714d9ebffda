"""Steps as a scheduler submits them, and as EMR lists them."""

from collections import Counter


def submit(cloud, cluster_id, count=1, *, name="job", seconds=30):
    """Returns their ids, once they show."""
    cloud.faults.emr_step_lasts(name, seconds, times=count)
    step = {"Name": name, "ActionOnFailure": "CONTINUE", "HadoopJarStep": {"Jar": "s3://b/job.jar"}}
    ids = cloud.emr.add_job_flow_steps(JobFlowId=cluster_id, Steps=[step] * count)["StepIds"]
    cloud.clock.advance(3)
    return ids


def listed(cloud, cluster_id):
    """Oldest first."""
    pages = cloud.emr.get_paginator("list_steps").paginate(ClusterId=cluster_id)
    return [step for page in pages for step in page["Steps"]][::-1]


def names(cloud, cluster_id):
    return [step["Name"] for step in listed(cloud, cluster_id)]


def states(cloud, cluster_id, name="job"):
    return Counter(step["Status"]["State"] for step in listed(cloud, cluster_id) if step["Name"] == name)
