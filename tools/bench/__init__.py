"""Measures cdk-settle beside its baselines: `python -m bench [NAME...]`. docs/benchmarks.md gives each method."""
