"""The EMR cluster kind."""
