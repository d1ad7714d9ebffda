"""ECS constructs."""
