"""Escapes text for a terminal, and counts nouns. This module must stay quick to import."""

from __future__ import annotations


def escape_control_characters(text: str) -> str:
    """Replace control characters, line breaks and direction marks with their escape sequences."""
    return "".join(one if one.isprintable() else one.encode("unicode_escape").decode() for one in text)


def format_count_with_noun(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
