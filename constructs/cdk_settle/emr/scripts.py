"""Converts a script that was saved on Windows, so that it runs on a Linux node."""

from __future__ import annotations

import codecs
from pathlib import Path

from ..props.errors import InvalidProps


def with_linux_line_endings(content: bytes, path: Path) -> bytes:
    """Remove a byte-order mark and Windows line endings, either of which breaks a script's shebang line on Linux."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InvalidProps(f"the script {str(path)!r} is saved as UTF-16, which a node cannot run: save it as UTF-8")
    if b"\0" in content:
        return content  # The file is a binary program or an archive.
    # In a file that has line feeds, a lone carriage return may be intentional.
    line_end = b"\r\n" if b"\n" in content else b"\r"
    return content.removeprefix(codecs.BOM_UTF8).replace(line_end, b"\n")
