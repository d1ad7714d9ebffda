"""The command's exit statuses. Scripts depend on them, so they are frozen."""

EXIT_OK, EXIT_ERROR, EXIT_DIFFERENCES_FOUND, EXIT_PLAN_REFUSED = 0, 1, 2, 3
EXIT_FAIL_ON_OPTION_MATCHED = 4
"""The exit status when the plan has an action that --fail-on names."""
EXIT_INTERRUPTED, EXIT_PIPE_CLOSED = 130, 141
"""A shell reports exit statuses 130 and 141 for SIGINT and SIGPIPE."""
