"""Fills each `<!-- generated: TABLE ARGUMENT -->` ... `<!-- end -->` of a page."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from manual import assumptions, constructs, fields, permissions

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

_TABLES: dict[str, Callable[[str], Iterable[Sequence[str]]]] = {
    "props": constructs.props,
    "members": constructs.members,
    "bindings": fields.bindings,
    "switchless": assumptions.switchless,
    "coverage": fields.coverage,
    "permissions": permissions.rows,
    "assumptions": assumptions.rows,
}


def regenerate(text: str) -> str:
    def fill(section: re.Match[str]) -> str:
        header, *rows = _TABLES[section["table"]](section["argument"])
        lines = [_line(header), "|---" * len(header) + "|", *map(_line, rows)]
        return "\n".join([section["start"], *lines, "<!-- end -->"])

    return re.sub(r"(?s)(?P<start><!-- generated: (?P<table>\w+) (?P<argument>\w+) -->).*?<!-- end -->", fill, text)


def _line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"
