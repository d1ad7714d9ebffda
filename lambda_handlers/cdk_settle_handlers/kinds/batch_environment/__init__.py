"""The Batch compute environment kind."""
