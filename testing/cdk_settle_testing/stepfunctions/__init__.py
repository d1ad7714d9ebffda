"""Step Functions: the States Language, executions and the API that handlers call."""
