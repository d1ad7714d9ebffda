"""Runs the demo. It exits with 1 at the first step that fails or leaves the cloud other than expected."""

import shlex
import signal
import subprocess
import sys
import tempfile
import time

from rich.console import Console
from rich.text import Text

from demo import display
from demo.live import Resource, live_resources
from demo.steps import CREATE, STEPS, Step
from local_cloud import LoopbackCloud, LoopbackCloudError
from local_cloud.environment import PROJECT


def main() -> int:
    console = Console(highlight=False, markup=False)
    try:
        # This fails unless the process runs under tools/local-cloud, so a real account is never used.
        cloud = LoopbackCloud.attach()
    except LoopbackCloudError:
        print("demo: it needs the local cloud. Run `make demo`.", file=sys.stderr)
        return 2
    console.print("app.py, with the real cdk command, on an emulated AWS account.", style="bold")
    console.print("The tables are read from the emulated ECS, Batch and EMR APIs.")
    before: list[Resource] = []
    with tempfile.TemporaryDirectory(prefix="demo-") as assembly:
        for number, step in enumerate(STEPS, 1):
            started, command = time.monotonic(), ["cdk", *step.arguments]
            heading = (f"\n{number}/{len(STEPS)} {step.title}", "bold")
            console.print(Text.assemble(heading, (f"  $ {shlex.join(command)}", "cyan")))
            if not run(console, command, cloud.env | cdk_options(step, assembly)):
                return 1
            after = live_resources(cloud)
            if after:
                console.print(display.table(before, after))
            if problems := step.problems(before, after):
                console.print("\n".join(f"  ✗ {problem}" for problem in problems), style="red")
                return 1
            elapsed = f" ({time.monotonic() - started:.0f} s)"
            console.print(Text.assemble((f"  ✓ {step.success_message}", "green"), (elapsed, "dim")))
            before = after
    console.print("\nEvery step did what it should. With AWS credentials, `cdk deploy` takes the same app to AWS.")
    return 0


def cdk_options(step: Step, assembly: str) -> dict[str, str]:
    """The cdk command reads any option from a CDK_ variable, so the commands can be shown just as they run."""
    options = {"CDK_OUTPUT": assembly, "CDK_PROGRESS": "events", "CDK_REQUIRE_APPROVAL": "never", "FORCE_COLOR": "0"}
    # CDK's template validation takes seconds to load, so only the first deploy runs it.
    return options if step is CREATE else options | {"CDK_VALIDATION": "false"}


def run(console: Console, command: list[str], env: dict[str, str]) -> bool:
    pipe, merged, nothing = subprocess.PIPE, subprocess.STDOUT, subprocess.DEVNULL
    with subprocess.Popen(command, cwd=PROJECT, env=env, stdin=nothing, stdout=pipe, stderr=merged, text=True) as cdk:
        output = display.follow(console, cdk.stdout or ())
    if cdk.returncode:
        console.print(Text.from_ansi(output), soft_wrap=True)
        console.print(f"  ✗ cdk exited with {cdk.returncode}", style="red")
    return cdk.returncode == 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
