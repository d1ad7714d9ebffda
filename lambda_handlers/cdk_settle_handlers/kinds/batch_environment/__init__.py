"""Manages Batch compute environments."""
