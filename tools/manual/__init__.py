"""Generates the tables in docs/ from the specs, the docstrings and the grants. `make docs` writes them."""
