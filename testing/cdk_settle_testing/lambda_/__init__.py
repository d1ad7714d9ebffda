"""An emulation of Lambda: invocations, timeouts, and the interruption of a handler's calls."""
