"""Saved plans hold these digests, so the way they are made is frozen."""

from __future__ import annotations

import hashlib
import json
from typing import Any

PREFIX = "sha256:"


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return PREFIX + hashlib.sha256(text.encode()).hexdigest()
