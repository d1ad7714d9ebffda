"""Writes docs/watch.svg: the screen of `cdk-settle watch` in the middle of a deploy to the test cloud.

The cloud runs on a virtual clock, so that the picture has times like AWS's and is the same on every run.
"""

import io
import random
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aws_cdk import App, Duration, Stack
from aws_cdk.assertions import Template
from rich.console import Console
from rich.text import Text

from cdk_settle import BatchEc2Environment, EcsCluster, EmrCluster, EmrStep, EmrTaskGroup
from cdk_settle_cli.output.terminal import ConsolePrinter
from cdk_settle_cli.watching.live_display import LiveProgressDisplay
from cdk_settle_cli.watching.polling import StackPoller
from cdk_settle_cli.watching.snapshot import StackSnapshot
from cdk_settle_handlers.cloudformation.handler import ProviderLambdaHandler
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_testing import Cloud, DeploymentEmulator, Timings

STACK = "Analytics"
PICTURE = Path(__file__).parents[2] / "docs/watch.svg"
_SCREENSHOT_AFTER_SECONDS = 200


def template(*, grown: bool) -> Any:
    stack = Stack(App(), STACK)
    EcsCluster(stack, "Web", cluster_name="web")
    BatchEc2Environment(stack, "Jobs", compute_environment_name="jobs", max_vcpus=256 if grown else 64)
    release: dict[str, Any] = {"release_label": "emr-7.12.0", "applications": ["Spark"]}
    spot = EmrTaskGroup("Spot", instance_count=12 if grown else 4, spot=True)
    EmrCluster(stack, "Spark", **release, cluster_name="spark", core_instance_count=3, task_groups=[spot])
    backfill = [EmrStep.spark("backfill", "s3://jobs/backfill.py")] if grown else []
    hours = Duration.hours(3)
    EmrCluster(stack, "Etl", **release, cluster_name="etl", steps=backfill, wait_for_steps=True, timeout=hours)
    return Template.from_stack(stack).to_json()


class ScreenshotDisplay(LiveProgressDisplay):
    """Prints the display once, at the first snapshot after a given time."""

    def __init__(self, console: Console, clock: Callable[[], float], due: float) -> None:
        super().__init__(ConsolePrinter(io.StringIO()), clock)
        self._console, self._screenshot_time = console, due

    def show_stack_snapshot(self, snapshot: StackSnapshot) -> None:
        super().show_stack_snapshot(snapshot)
        if self._clock() >= self._screenshot_time:
            self._console.print(self)
            self._screenshot_time = float("inf")


def picture() -> str:
    console = Console(file=io.StringIO(), record=True, width=88, height=40, color_system="truecolor")
    console.print(Text.assemble(("$ ", "dim"), f"cdk-settle watch {STACK}"))
    random.seed(0)  # This makes the handler's jitter repeatable.
    with Cloud(timings=Timings(emr_resizing=300)) as cloud:
        world = DeploymentEmulator(
            cloud, lambda session, clock, put: ProviderLambdaHandler(session, clock.now, clock.sleep, put)
        )
        if not (first := world.stack(STACK).deploy(template(grown=False))).ok:
            sys.exit(f"The first deploy failed: {first.reason}")
        cloud.faults.emr_step_lasts("backfill", 600)
        world.stack(STACK).start_deploy(template(grown=True))
        display = ScreenshotDisplay(console, cloud.clock.now, due=cloud.clock.now() + _SCREENSHOT_AFTER_SECONDS)
        StackPoller(
            Account(cloud.session("operator"), cloud.clock.now, world.run_for), STACK, display, wait=0
        ).follow_stack_operation()
    svg = console.export_svg(title="cdk-settle watch, on an emulated account", unique_id="watch")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    # Rich would have each reader's browser fetch a font from a third party.
    return re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)


if __name__ == "__main__":
    PICTURE.write_text(picture(), encoding="utf-8")
