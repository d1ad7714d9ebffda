"""Lines for the person at the terminal, and their answer."""

import sys
from contextlib import suppress

from acceptance.errors import Refused
from cdk_settle_cli.output.text import escape_control_characters


def say(line: str) -> None:
    # Ctrl-C also ends a `| tee`, and a terminal can be closed. The clean-up must go on without them.
    with suppress(OSError):
        print(escape_control_characters(line), flush=True)


def confirm(question: str) -> None:
    say(f"{question} Type yes to go on.")
    if not sys.stdin or sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Refused("the answer was not yes. Nothing was changed.")
