"""Amazon ECS. Importing the modules fills the table of operations."""

from strict_cloud.ecs import clusters, instances, providers, services, tagging, task_definitions, tasks
from strict_cloud.ecs.state import operation

__all__ = ["clusters", "instances", "operation", "providers", "services", "tagging", "task_definitions", "tasks"]
