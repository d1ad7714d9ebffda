"""Implements CloudFormation's custom resource protocol, and runs each request in a Step Functions execution."""
