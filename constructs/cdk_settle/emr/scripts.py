"""Makes a script that was saved on Windows run on a node."""

from __future__ import annotations

import codecs
from pathlib import Path

from ..props.errors import InvalidProps


def as_linux_text(content: bytes, path: Path) -> bytes:
    """Linux finds no interpreter after a byte-order mark, nor one whose name ends in a carriage return."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InvalidProps(f"the script {str(path)!r} is saved as UTF-16, which a node cannot run: save it as UTF-8")
    if b"\0" in content:
        return content  # A program, or an archive.
    # Among other line ends, a carriage return on its own may be meant.
    line_end = b"\r\n" if b"\n" in content else b"\r"
    return content.removeprefix(codecs.BOM_UTF8).replace(line_end, b"\n")
