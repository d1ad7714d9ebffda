"""Shows the progress of the cdk command, and the live resources."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from demo.live import Resource

CHANGED_STYLE = "bold yellow"
_STACK_EVENT_LINE = re.compile(r"\|\s*(?P<status>[A-Z_]+)\s*\|\s*(?P<type>\S+::\S+)\s*\|\s*(?P<name>\S+)")


def follow(console: Console, output: Iterable[str]) -> str:
    """Show the latest stack event in a spinner, and print each finished cdk-settle resource. Return all output."""
    lines = []
    with console.status(Text("starting", "dim")) as spinner:
        for line in output:
            lines.append(line)
            if event := _STACK_EVENT_LINE.search(line):
                summary = Text(f"{event['status']}  {event['type']}", "dim")
                spinner.update(summary)
                if event["type"].startswith("Custom::Settle") and not event["status"].endswith("IN_PROGRESS"):
                    console.print(Text("  ") + summary)
    return "".join(lines)


def table(before: Sequence[Resource], after: Sequence[Resource]) -> Padding:
    """Make a table of the resources, and highlight what changed since the previous step."""
    rows = Table(box=box.SIMPLE_HEAD, border_style="dim", show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in "Kind", "Id", "State":
        rows.add_column(heading, no_wrap=True)
    rows.add_column("Settings", overflow="fold")
    earlier = {one.kind: one for one in before}
    for one in after:
        old = earlier.get(one.kind, one)
        settings = (
            Text(f"{name}={value}", "" if value == old.settings[name] else CHANGED_STYLE)
            for name, value in one.settings.items()
        )
        id = Text(one.id, "" if one.id == old.id else CHANGED_STYLE)
        rows.add_row(one.kind, id, Text(one.state), Text(" ").join(settings))
    return Padding(rows, (1, 0, 1, 2), expand=False)
