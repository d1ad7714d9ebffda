"""Measures cdk-settle beside its baselines: `python -m bench [NAME...]`.

docs/contributing/benchmarks.md gives each method.
"""
