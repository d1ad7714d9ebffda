"""Changes of a running cluster's plain settings, and what a change would destroy."""
