"""Submits the EMR steps that a stack declares, and tracks the steps that run on its cluster."""
