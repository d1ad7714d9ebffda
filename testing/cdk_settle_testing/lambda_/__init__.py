"""Lambda: invocations, their time limits, and ways to interrupt them."""
