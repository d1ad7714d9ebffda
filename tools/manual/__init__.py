"""Generates the tables in docs/ from the models, the docstrings and the grants. `make docs` writes them."""
