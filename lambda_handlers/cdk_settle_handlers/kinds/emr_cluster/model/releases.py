"""Compares EMR's release labels."""

from __future__ import annotations

import re
from collections.abc import Iterator

EmrVersionTuple = tuple[int, ...]


def parse_release_label(label: str) -> EmrVersionTuple:
    return tuple(int(number) for number in re.findall(r"[0-9]+", label)[:3])


def check_minimum_emr_release(label: str, feature: str, *first_releases: str) -> Iterator[str]:
    """Yield an error if the release lacks a feature.

    `first_releases` has each major version's first release with the feature.
    """
    release, earliest = parse_release_label(label), [parse_release_label(first) for first in first_releases]
    if release < earliest[0] or any(first[0] == release[0] and release < first for first in earliest):
        yield f"{feature} needs release emr-{' or emr-'.join(first_releases)} or later, but release_label is {label!r}"
