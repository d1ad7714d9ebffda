"""Defines the error that ends a command with a message for the user."""


class CommandError(Exception):
    """The message says what is wrong, then what to do. It is printed as one line."""
