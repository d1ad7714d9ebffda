"""Amazon ECS. Importing the modules fills the table of operations."""

from cdk_settle_testing.ecs import clusters, instances, providers, services, tagging, task_definitions, tasks
from cdk_settle_testing.ecs.state import operation

__all__ = ["clusters", "instances", "operation", "providers", "services", "tagging", "task_definitions", "tasks"]
