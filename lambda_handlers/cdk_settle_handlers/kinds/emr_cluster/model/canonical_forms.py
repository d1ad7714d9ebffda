"""Normalizes values that EMR treats as equivalent. The results must never change, as clusters store their hash."""

from __future__ import annotations

import re
from collections.abc import Sequence

GP3_IOPS, GP3_THROUGHPUT = 3000, 125


def normalize_s3_uri(uri: str) -> str:
    """Convert s3n:// and s3a:// to s3://, because EMR fetches the same object for all three schemes."""
    return re.sub(r"^s3[na]://", "s3://", uri)


def normalize_log_uri(uri: str) -> str:
    """Normalize a log URI. EMR returns s3://logs/x as s3n://logs/x/."""
    return normalize_s3_uri(uri).rstrip("/") + "/"


def normalize_price(price: str) -> str:
    whole, _, fraction = price.partition(".")
    return f"{whole.lstrip('0') or 0}.{fraction.rstrip('0') or 0}"


def normalize_step_args(args: Sequence[str]) -> list[str]:
    """Sort spark-submit's leading options. The sort is stable, so the last --conf for a key still takes effect."""
    if list(args[:1]) != ["spark-submit"]:
        return list(args)
    options, rest = [], list(args[1:])
    while len(rest) > 1 and rest[0] in ("--conf", "--class", "--deploy-mode", "--master"):
        options.append(rest[:2])
        del rest[:2]
    options.sort(key=lambda option: (option[0], option[1].partition("=")[0] if option[0] == "--conf" else ""))
    return [args[0], *(word for option in options for word in option), *rest]
