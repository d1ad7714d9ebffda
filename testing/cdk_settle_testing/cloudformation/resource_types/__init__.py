"""The native resource types of the services that have no `Service` descriptor, and the base class of all types."""
