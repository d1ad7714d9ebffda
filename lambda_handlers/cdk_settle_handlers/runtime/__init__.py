"""Ownership, the plan and the reconcile step. It knows no AWS service."""
