"""EMR constructs."""
