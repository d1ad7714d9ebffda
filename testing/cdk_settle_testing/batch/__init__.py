"""AWS Batch. Importing the modules fills the table of operations."""

from cdk_settle_testing.batch import environments, job_definitions, jobs, queues, tagging
from cdk_settle_testing.batch.state import operation

__all__ = ["environments", "job_definitions", "jobs", "operation", "queues", "tagging"]
