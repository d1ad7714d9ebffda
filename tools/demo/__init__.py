"""Creates, updates, replaces and destroys app.py's resources on the local cloud. `make demo` runs this package."""
