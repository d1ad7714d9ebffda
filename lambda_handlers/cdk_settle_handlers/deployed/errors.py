"""Defines the error that ends a command with a message for the user."""


class CommandError(Exception):
    """The error's message is printed as one line, and says what is wrong and then what to do."""
