"""The base class of the constructs that are backed by a custom resource, and its helpers."""
