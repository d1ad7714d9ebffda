"""Handles termination protection and security group rules when an EMR cluster is deleted."""
