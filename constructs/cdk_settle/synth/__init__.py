"""Helpers for CDK's synthesis: aspects, validations, dependencies and removal policies."""
