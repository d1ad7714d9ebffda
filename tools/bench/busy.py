"""What our resources cost among other people's, beside the same in an empty account."""

import io
import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stdout
from pathlib import Path

from bench.declarations import KINDS, Edit, Json, template
from bench.emulation import emulated, succeeded
from bench.neighbours import BUSY, populate
from bench.report import Row
from cdk_settle_cli.output.terminal import Terminal
from cdk_settle_cli.planning.planner import make_plan
from cdk_settle_cli.watching.commands import StackMonitor
from cdk_settle_handlers.deployed import drift
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_testing import Cloud, Result

MAX_RATIO = 1.25
FIVE_OF_EACH = dict.fromkeys(KINDS, 5)
SIBLING_FAILS_AFTER = 30
"""Seconds into the replacement. By then some of the new resources are ready, and the rest are on their way."""


def measure() -> Iterator[Row]:
    busy, empty = (calls_of_a_lifecycle(FIVE_OF_EACH, others) for others in (BUSY, {}))
    for phase, calls in busy.items():
        yield Row(f"5 of each kind in a busy account, {phase}: calls", calls, "", empty[phase], "empty", MAX_RATIO)
    among, alone = (_destroy({"EMR": 20}, others) for others in ({"EMR": BUSY["EMR"]}, {}))
    what = f"20 EMR among {BUSY['EMR']}, destroy"
    yield Row(f"{what}: time", among.duration / 60, "min", alone.duration / 60, "alone", MAX_RATIO)
    yield Row(f"{what}: calls", len(among.calls), "", len(alone.calls), "alone")


def calls_of_a_lifecycle(ours: Mapping[str, int], others: Mapping[str, int]) -> dict[str, int]:
    """The calls of the handler, or of the command, in each phase. Throttled ones count too."""
    created, updated, replaced = (template(ours, edit=edit) for edit in Edit)
    with emulated(contended=True) as world:
        cloud, stack = world.cloud, world.stack("App")
        populate(cloud, others)
        theirs = len(cloud.live())
        phases: dict[str, Callable[[], object]] = {
            "create": lambda: succeeded(stack.deploy(created)),
            "update": lambda: succeeded(stack.deploy(updated)),
            "rollback": lambda: _rolled_back(stack.deploy(replaced, fail_after=SIBLING_FAILS_AFTER)),
            "replace": lambda: succeeded(stack.deploy(replaced)),
            "drift": lambda: drift.detect(_account(cloud), "App"),
            "plan": lambda: _plan(cloud, created),
            "status": lambda: _status(cloud),
            "destroy": lambda: succeeded(stack.destroy()),
        }
        counts = {}
        for phase, run in phases.items():
            world.run_for(60)
            cloud.calls.clear()
            run()
            counts[phase] = sum(call.principal != "admin" for call in cloud.calls)
        if len(cloud.live()) != theirs:
            raise RuntimeError(f"the account had {theirs} resources before, and has {len(cloud.live())} now")
        return counts


def _destroy(ours: Mapping[str, int], others: Mapping[str, int]) -> Result:
    with emulated(contended=True) as world:
        populate(world.cloud, others)
        succeeded(world.stack("App").deploy(template(ours)))
        return succeeded(world.stack("App").destroy())


def _rolled_back(result: Result) -> None:
    if result.status != "UPDATE_ROLLBACK_COMPLETE" or result.abandoned:
        raise RuntimeError(f"the rollback ended {result.status}: {result.failures}")


def _account(cloud: Cloud) -> Account:
    return Account(cloud.session("operator"), cloud.clock.now, cloud.clock.sleep)


def _plan(cloud: Cloud, declared: Json) -> None:
    with tempfile.TemporaryDirectory() as folder:
        stack = {"type": "aws:cloudformation:stack", "properties": {"templateFile": "App.json"}}
        Path(folder, "manifest.json").write_text(json.dumps({"artifacts": {"App": stack}}))
        Path(folder, "App.json").write_text(json.dumps(declared))
        make_plan(_account(cloud), StackArtifact.find(Path(folder), "App"))


def _status(cloud: Cloud) -> None:
    with redirect_stdout(io.StringIO()):
        watching = StackMonitor(cloud.session("operator"), Terminal(as_json=True), cloud.clock.now, cloud.clock.sleep)
        watching.status("App", with_logs=False)
