"""What must be done before and after a cluster is terminated."""
