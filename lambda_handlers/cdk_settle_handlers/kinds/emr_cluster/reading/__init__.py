"""Finds EMR clusters and reads their details. This package makes no write calls."""
