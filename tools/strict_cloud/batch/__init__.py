"""AWS Batch. Importing the modules fills the table of operations."""

from strict_cloud.batch import environments, job_definitions, jobs, queues, tagging
from strict_cloud.batch.state import operation

__all__ = ["environments", "job_definitions", "jobs", "operation", "queues", "tagging"]
