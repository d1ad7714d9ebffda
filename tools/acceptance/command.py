"""What `make acceptance` and `make acceptance-sweep` do, from their variables to their exit status."""

import sys
from collections.abc import Sequence
from pathlib import Path

from botocore.exceptions import BotoCoreError, ClientError

from acceptance import interruptions, ownership
from acceptance.connection import connect
from acceptance.errors import Failed, Refused, explain
from acceptance.options import Options
from acceptance.report import Outcome, Report, Result
from acceptance.sweep import remains_of, runs_in, sweep
from acceptance.target import Target
from acceptance.terminal import confirm, say
from cdk_settle_cli.output.text import escape_control_characters
from local_cloud import LoopbackCloudError

OK, FAILED, REFUSED, INTERRUPTED = 0, 1, 2, 130


def main(arguments: Sequence[str]) -> int:
    try:
        options = Options.parse(arguments)
        with connect(options.account) as target:
            return accept(target, options) if options.command == "run" else sweep_up(target, options)
    except KeyboardInterrupt:
        return INTERRUPTED
    except (Refused, Failed, BotoCoreError, ClientError, LoopbackCloudError, OSError) as error:
        print(f"acceptance: {escape_control_characters(explain(error))}", file=sys.stderr)
        return REFUSED if isinstance(error, Refused) else FAILED


def accept(target: Target, options: Options) -> int:
    run_id = ownership.new_run_id()
    say(f"Run {run_id} of {', '.join(kind.name for kind in options.kinds)}, in {_place(target, options)}.")
    if options.account:
        minutes, dollars = sum(kind.minutes for kind in options.kinds), sum(kind.dollars for kind in options.kinds)
        cost = f"about ${dollars}" if dollars else "a few cents"
        confirm(f"On AWS, expect it to take about {minutes} minutes and to cost {cost}.")
    report = Report(Path(f"acceptance-{run_id}.json"), target.session.region_name, target.emulated)
    report.save()  # To find out now if it cannot be written.
    with interruptions.once():
        try:
            # CDK takes seconds to load, which neither a refusal nor a sweep should wait for.
            from acceptance.stacks import Run
            from acceptance.suite import run_suite

            run_suite(Run(target, run_id), options.kinds, report)
        except KeyboardInterrupt:
            report.interrupted = True
        finally:
            interruptions.ignore()
            say("Removing what this run made. Ctrl-C does not stop that; Ctrl-\\ does.")
            report.record_step("clean-up", _clean_up(target, options, run_id))
    say(report.summary)
    say(f"The report is {report.path}.")
    return INTERRUPTED if report.interrupted else OK if report.ok else FAILED


def sweep_up(target: Target, options: Options) -> int:
    if run_ids := runs_in(target, options.kinds):
        say(f"Acceptance runs have this in {_place(target, options)}:")
        for line in remains_of(target, options.kinds, run_ids).lines():
            say(f"  {line}")
        if options.account:
            confirm("All of it will be deleted, even if its run is still going.")
        sweep(target, options.kinds, run_ids)
    say(f"Nothing of an acceptance run is left in {_place(target, options)}.")
    return OK


def _clean_up(target: Target, options: Options, run_id: str) -> Result:
    try:
        sweep(target, options.kinds, [run_id])
    except (Failed, BotoCoreError, ClientError) as error:
        return Result(Outcome.FAILED, f"{explain(error)} Run `make acceptance-sweep` with the same ACCOUNT.")
    return Result(Outcome.PASSED, "Nothing of this run is left.")


def _place(target: Target, options: Options) -> str:
    if options.account is None:
        return "the local cloud (emulated)"
    return f"{target.session.region_name} of account {options.account}{' (emulated)' if target.emulated else ''}"
