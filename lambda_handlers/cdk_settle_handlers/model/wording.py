"""Shortens lists and long texts for messages."""

from __future__ import annotations

from collections.abc import Sequence


def list_first_few(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (" and more" if len(names) > most else "")


def abbreviate(text: str, limit: int = 120) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text)} characters)"
