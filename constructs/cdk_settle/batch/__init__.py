"""Batch constructs."""
