"""Compares EMR's release labels."""

from __future__ import annotations

import re
from collections.abc import Iterator

Release = tuple[int, ...]


def release_of(label: str) -> Release:
    return tuple(int(number) for number in re.findall(r"[0-9]+", label)[:3])


def lacks(label: str, feature: str, *firsts: str) -> Iterator[str]:
    """`firsts` are the first releases with the feature, one for each major version that got it late."""
    release, earliest = release_of(label), [release_of(first) for first in firsts]
    if release < earliest[0] or any(first[0] == release[0] and release < first for first in earliest):
        yield f"{feature} needs release emr-{' or emr-'.join(firsts)} or later, but release_label is {label!r}"
