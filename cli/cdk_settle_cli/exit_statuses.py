"""The command's exit statuses. Scripts depend on them, so they are frozen."""

OK, ERROR, DIFFERENCES_FOUND, REFUSED = 0, 1, 2, 3
FAIL_ON_MATCHED = 4
"""The exit status when the plan has an action that --fail-on names."""
INTERRUPTED, PIPE_CLOSED = 130, 141
"""These are the statuses that a shell reports for SIGINT and SIGPIPE."""
