"""Compares the API calls for a stack in an account with many other resources, and in an empty account."""

import io
import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stdout
from pathlib import Path

from bench.declarations import KINDS, Edit, Json, template
from bench.emulation import emulated, succeeded
from bench.other_resources import BUSY, populate
from bench.report import Row
from cdk_settle_cli.output.terminal import Terminal
from cdk_settle_cli.planning.planner import make_deploy_plan
from cdk_settle_cli.watching.commands import StackMonitor
from cdk_settle_handlers.deployed import drift
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_testing import Cloud, StackOperationResult

MAX_RATIO = 1.25
FIVE_OF_EACH = dict.fromkeys(KINDS, 5)
SECONDS_UNTIL_FAILURE = 30
"""Another resource fails this many seconds into the replacement, when only some new resources are ready."""


def measure() -> Iterator[Row]:
    busy, empty = (calls_by_phase(FIVE_OF_EACH, others) for others in (BUSY, {}))
    for phase, calls in busy.items():
        yield Row(f"5 of each kind in a busy account, {phase}: calls", calls, "", empty[phase], "empty", MAX_RATIO)
    among, alone = (_destroy({"EMR": 20}, others) for others in ({"EMR": BUSY["EMR"]}, {}))
    title = f"20 EMR among {BUSY['EMR']}, destroy"
    yield Row(f"{title}: time", among.duration / 60, "min", alone.duration / 60, "alone", MAX_RATIO)
    yield Row(f"{title}: calls", len(among.calls), "", len(alone.calls), "alone")


def calls_by_phase(ours: Mapping[str, int], others: Mapping[str, int]) -> dict[str, int]:
    """Count the calls of the handler or the command in each phase, including throttled calls."""
    created, updated, replaced = (template(ours, edit=edit) for edit in Edit)
    with emulated(contended=True) as world:
        cloud, stack = world.cloud, world.stack("App")
        populate(cloud, others)
        resources_before = len(cloud.live_resources())
        phases: dict[str, Callable[[], object]] = {
            "create": lambda: succeeded(stack.deploy(created)),
            "update": lambda: succeeded(stack.deploy(updated)),
            "rollback": lambda: _require_clean_rollback(stack.deploy(replaced, fail_after=SECONDS_UNTIL_FAILURE)),
            "replace": lambda: succeeded(stack.deploy(replaced)),
            "drift": lambda: drift.detect_drift(_account(cloud), "App"),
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
        if len(cloud.live_resources()) != resources_before:
            raise RuntimeError(
                f"the account had {resources_before} resources before, and has {len(cloud.live_resources())} now"
            )
        return counts


def _destroy(ours: Mapping[str, int], others: Mapping[str, int]) -> StackOperationResult:
    with emulated(contended=True) as world:
        populate(world.cloud, others)
        succeeded(world.stack("App").deploy(template(ours)))
        return succeeded(world.stack("App").destroy())


def _require_clean_rollback(result: StackOperationResult) -> None:
    if result.status != "UPDATE_ROLLBACK_COMPLETE" or result.abandoned:
        raise RuntimeError(f"the rollback ended {result.status}: {result.failures}")


def _account(cloud: Cloud) -> Account:
    return Account(cloud.session("operator"), cloud.clock.now, cloud.clock.sleep)


def _plan(cloud: Cloud, declared: Json) -> None:
    with tempfile.TemporaryDirectory() as folder:
        stack = {"type": "aws:cloudformation:stack", "properties": {"templateFile": "App.json"}}
        Path(folder, "manifest.json").write_text(json.dumps({"artifacts": {"App": stack}}))
        Path(folder, "App.json").write_text(json.dumps(declared))
        make_deploy_plan(_account(cloud), StackArtifact.find(Path(folder), "App"))


def _status(cloud: Cloud) -> None:
    with redirect_stdout(io.StringIO()):
        watching = StackMonitor(cloud.session("operator"), Terminal(as_json=True), cloud.clock.now, cloud.clock.sleep)
        watching.status("App", with_logs=False)
