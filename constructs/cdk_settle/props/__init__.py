"""Checks and converts the props that users pass to constructs."""
