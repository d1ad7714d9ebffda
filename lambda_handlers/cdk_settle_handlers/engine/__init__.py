"""Specs, ownership and the reconcile step. Nothing here knows an AWS service."""
