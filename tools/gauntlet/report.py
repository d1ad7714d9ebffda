"""Prints results."""

import shutil
from collections import Counter
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gauntlet.runner import Result, Verdict

_STYLES = {Verdict.PASS: "green", Verdict.FAIL: "bold red", Verdict.NOT_RUN: "yellow"}


def console(*, stderr: bool = False) -> Console:
    width = shutil.get_terminal_size(fallback=(140, 24)).columns
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def progress(result: Result) -> None:
    console(stderr=True).print(f"{result.stage.name}: {result.verdict} ({result.seconds:.0f} s)", style="dim")


def table(results: Sequence[Result], *, planted: bool) -> Table:
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, leading=1)
    shown.add_column("Stage", no_wrap=True)
    shown.add_column("Verdict", no_wrap=True)
    shown.add_column("Duration", justify="right", no_wrap=True)
    if planted:
        shown.add_column("Control", max_width=28)
    shown.add_column("Evidence (emulated)", overflow="fold")
    for result in results:
        verdict = Text(result.verdict, _STYLES[result.verdict])
        duration = f"{result.seconds:.1f} s" if result.seconds else ""
        control = [_control(result)] if planted else []
        shown.add_row(result.stage.name, verdict, duration, *control, Text.from_ansi(result.evidence))
    return shown


def summary(results: Sequence[Result], seconds: float, *, planted: bool) -> str:
    if planted:
        missed = [result.stage.name for result in results if not result.caught]
        names = f" ({', '.join(missed)})" if missed else ""
        return f"Controls: {len(results) - len(missed)} caught, {len(missed)} missed{names}, in {seconds:.0f} s."
    verdicts = Counter(result.verdict for result in results)
    return f"Stages: {', '.join(f'{verdicts[verdict]} {verdict}' for verdict in Verdict)}, in {seconds:.0f} s."


def _control(result: Result) -> Text:
    word = ("caught", "green") if result.caught else ("missed", "bold red")
    aside = " It failed for another reason." if result.verdict is Verdict.FAIL and not result.caught else ""
    return Text.assemble(word, f": {result.stage.control}.{aside}")
