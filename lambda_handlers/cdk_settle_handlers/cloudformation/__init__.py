"""Speaks CloudFormation's custom resource protocol, and hands each request to the waiter."""
