"""The ECS cluster kind."""
