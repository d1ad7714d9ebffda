"""The steps that a stack declares, and those that run on its cluster."""
