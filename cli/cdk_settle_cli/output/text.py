"""Keeps other people's text from acting on a terminal. This module is cheap to import."""

from __future__ import annotations


def escaped(text: str) -> str:
    """With control characters, line breaks and direction marks spelt out."""
    return "".join(one if one.isprintable() else one.encode("unicode_escape").decode() for one in text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
