"""Amazon EMR. Importing the modules fills the table of operations."""

from strict_cloud.emr import clusters, fleets, groups, launch, policies, security_configurations, steps
from strict_cloud.emr.state import operation

__all__ = ["clusters", "fleets", "groups", "launch", "operation", "policies", "security_configurations", "steps"]
