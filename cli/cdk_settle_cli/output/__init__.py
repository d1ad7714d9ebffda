"""Formats and prints the command's output."""
