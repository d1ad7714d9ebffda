"""Finds clusters and reads their details. Nothing here writes."""
