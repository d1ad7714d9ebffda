"""Manages EMR clusters."""
