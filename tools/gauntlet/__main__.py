"""Chooses the stages, runs them, and exits with 1 if one fails or, under BREAK=all, if a control is missed."""

import argparse
import os
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from gauntlet import report
from gauntlet.assemblies import Assemblies
from gauntlet.runner import Result, Verdict, run
from gauntlet.stages import CHAINS, STAGES
from gauntlet.trial import Trial


def main(arguments: Sequence[str], broken: str) -> int:
    names = _chosen(arguments, broken)
    if broken:
        chains = [[STAGES[name]] for name in names]
    else:
        chains = [[stage for stage in chain if stage.name in names] for chain in CHAINS]
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="gauntlet-") as folder:
        start = partial(Trial.start, Assemblies(Path(folder)), planted=bool(broken))
        ran = {result.stage.name: result for result in run(chains, start, report.progress)}

    rows = [
        ran.get(name) or Result(stage, Verdict.NOT_RUN) for name, stage in STAGES.items() if name in ran or not broken
    ]
    console = report.console()
    console.print(report.table(rows, planted=bool(broken)))
    console.print(report.summary(rows, time.monotonic() - began, planted=bool(broken)))
    return int(not all(one.caught if broken == "all" else one.verdict is Verdict.PASS for one in ran.values()))


def _chosen(arguments: Sequence[str], broken: str) -> list[str]:
    known = f"The stages are {', '.join(STAGES)}."
    parser = argparse.ArgumentParser(
        prog="python -m gauntlet",
        description="Runs the lifecycle stages on an emulated account. BREAK=STAGE or BREAK=all plants their controls.",
        epilog=known,
    )
    parser.add_argument("stages", nargs="*", metavar="STAGE", help="default: all of them")
    names: list[str] = parser.parse_args(arguments).stages
    if unknown := [name for name in names if name not in STAGES]:
        parser.error(f"there is no stage {unknown[0]!r}. {known}")
    if broken in ("", "all"):
        return [name for name in STAGES if name in names or not names]
    if broken not in STAGES:
        parser.error(f"BREAK is {broken!r}, but must be a stage or all. {known}")
    if set(names) - {broken}:
        parser.error(f"BREAK={broken} runs that stage alone. Name no others, or use BREAK=all.")
    return [broken]


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:], os.environ.get("BREAK", "")))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
