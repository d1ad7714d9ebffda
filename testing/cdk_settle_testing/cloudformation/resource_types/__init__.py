"""The native resource types of the services without an `EmulatedService` descriptor, and the base classes."""
