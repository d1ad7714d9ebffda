"""Shortens lists and long texts for messages."""

from __future__ import annotations

from collections.abc import Sequence


def list_first_few(names: Sequence[str], limit: int = 5) -> str:
    return ", ".join(names[:limit]) + (" and more" if len(names) > limit else "")


def truncate_text(text: str, limit: int = 120) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text)} characters)"
