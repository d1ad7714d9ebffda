"""Takes the project's app.py through its whole life on the local cloud, and checks each step. `make demo` runs it."""
