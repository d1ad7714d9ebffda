"""The table of operations."""

from strict_cloud.world import Operations

operation = Operations()

__all__ = ["operation"]
