"""What goes into the RunJobFlow request."""
