"""The test cloud behind HTTPS on loopback, with Lambda functions that run their own code."""
