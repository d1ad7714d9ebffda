"""Serves the test cloud over HTTPS on loopback, with Lambda functions that run their deployed code."""
