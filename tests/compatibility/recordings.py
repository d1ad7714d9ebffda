"""Reads and writes the recorded files of each release."""

import json
from pathlib import Path

GOLDEN = Path(__file__).parent / "golden"
RECORDED_RELEASES = sorted(folder.name for folder in GOLDEN.iterdir())


def read_lines(version, name):
    """Return the objects in one of a release's JSON Lines files."""
    return [json.loads(line) for line in (GOLDEN / version / f"{name}.jsonl").read_text().splitlines()]


def write_lines(version, name, objects):
    lines = (json.dumps(one, separators=(",", ":")) + "\n" for one in objects)
    (GOLDEN / version / f"{name}.jsonl").write_text("".join(lines))
