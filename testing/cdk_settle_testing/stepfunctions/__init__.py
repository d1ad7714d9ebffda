"""An emulation of Step Functions: the Amazon States Language, executions and the API."""
