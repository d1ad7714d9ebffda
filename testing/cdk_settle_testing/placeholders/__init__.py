"""Placeholders for resource types that are not emulated, and for resources that a stack uses but does not create."""
