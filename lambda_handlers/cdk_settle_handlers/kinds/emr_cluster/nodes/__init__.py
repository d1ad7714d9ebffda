"""Manages the sizes, scaling policies and configurations of instance groups and fleets."""
