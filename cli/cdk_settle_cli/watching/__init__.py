"""Implements the `status` and `watch` commands, which only read."""
