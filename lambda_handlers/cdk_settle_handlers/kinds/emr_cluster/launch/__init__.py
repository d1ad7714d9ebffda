"""Builds the RunJobFlow request that launches an EMR cluster."""
