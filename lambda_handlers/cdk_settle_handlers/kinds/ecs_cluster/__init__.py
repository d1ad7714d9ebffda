"""Manages ECS clusters."""
