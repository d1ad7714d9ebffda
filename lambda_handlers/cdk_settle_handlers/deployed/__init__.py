"""Reads and repairs deployed stacks outside a deploy. The command, DriftCheck and LocalCloud share this package."""
