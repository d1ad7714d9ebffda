"""Gathers the stages' verdicts, and prints them as a table after pytest's own output."""

import shutil
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pytest
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_STYLES = {"pass": "green", "fail": "bold red", "not run": "yellow"}


class Report:
    def __init__(self, shown: Sequence[str], chosen: Sequence[str], *, planted: bool) -> None:
        self._chosen, self._planted, self._began = chosen, planted, time.monotonic()
        self._rows: dict[str, dict[str, Any]] = {
            name: {"verdict": "not run", "seconds": 0, "evidence": "", "control": "", "caught": False} for name in shown
        }

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        result: Any = dict(report.user_properties).get("gauntlet")
        if result:
            row = self._rows[result["stage"]]
            row.update(result, seconds=row["seconds"] + report.duration)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """pytest alone would let a chosen stage be missing or skipped."""
        rows = [self._rows[name] for name in self._chosen]
        if not session.exitstatus and not all(row["verdict"] == "pass" or row["caught"] for row in rows):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self) -> None:
        console = Console(width=shutil.get_terminal_size((140, 24)).columns, markup=False, highlight=False, emoji=False)
        console.print(self._table())
        console.print(f"{self._totals()}, in {time.monotonic() - self._began:.0f} s.")

    def _table(self) -> Table:
        columns = [Column("Stage", no_wrap=True), Column("Verdict", no_wrap=True)]
        columns.append(Column("Duration", justify="right", no_wrap=True))
        columns += [Column("Control", max_width=28)] if self._planted else []
        table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, leading=1)
        table.add_column("Evidence (emulated)", overflow="fold")
        for name, row in self._rows.items():
            verdict = Text(row["verdict"], _STYLES[row["verdict"]])
            duration = f"{row['seconds']:.1f} s" if row["seconds"] else ""
            control = [_control(row)] if self._planted else []
            table.add_row(name, verdict, duration, *control, Text.from_ansi(row["evidence"]))
        return table

    def _totals(self) -> str:
        if self._planted:
            missed = [name for name, row in self._rows.items() if not row["caught"]]
            names = f" ({', '.join(missed)})" if missed else ""
            return f"Controls: {len(self._rows) - len(missed)} caught, {len(missed)} missed{names}"
        verdicts = Counter(row["verdict"] for row in self._rows.values())
        return f"Stages: {', '.join(f'{verdicts[verdict]} {verdict}' for verdict in _STYLES)}"


def _control(row: dict[str, Any]) -> Text:
    word = ("caught", "green") if row["caught"] else ("missed", "bold red")
    aside = " It failed for another reason." if row["verdict"] == "fail" and not row["caught"] else ""
    return Text.assemble(word, f": {row['control']}.{aside}")
