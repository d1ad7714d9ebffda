"""The `tools/local-cloud` command."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import FrameType

from local_cloud.cloud import LoopbackCloud, LoopbackCloudError
from local_cloud.environment import search_path

USAGE = """\
usage: tools/local-cloud [--no-bootstrap] COMMAND [ARGUMENT...]

Runs COMMAND in this folder against a fresh emulated AWS account, and exits with its status.
cdk, cdk-settle and the project's python are on PATH. Your own AWS settings are not passed on.

  --no-bootstrap  leave `cdk bootstrap` to the command"""

# These exit statuses are the ones that env(1) and shells use.
BAD_USAGE, CLOUD_FAILED, NOT_EXECUTABLE, NOT_FOUND, SIGNALLED = 2, 125, 126, 127, 128
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE_SECONDS = 5


class Stopped(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def main(arguments: list[str]) -> int:
    bootstrap = True
    while arguments and arguments[0].startswith("-"):
        option, *arguments = arguments
        if option == "--":
            break
        if option in ("-h", "--help"):
            print(USAGE)
            return 0
        if option != "--no-bootstrap":
            return fail(BAD_USAGE, f"unknown option {option!r}\n{USAGE}")
        bootstrap = False
    if not arguments:
        return fail(BAD_USAGE, f"no command given\n{USAGE}")
    program = arguments[0]
    if shutil.which(program, path=search_path()) is None:
        if "/" in program and Path(program).exists():
            return fail(NOT_EXECUTABLE, f"{program!r} is not an executable file")
        return fail(NOT_FOUND, f"command not found: {program!r}")

    for number in STOP_SIGNALS:
        signal.signal(number, raise_stopped)
    try:
        with LoopbackCloud(bootstrap=bootstrap) as cloud:
            return run(arguments, cloud.env)
    except Stopped as stopped:
        return SIGNALLED + stopped.number
    except LoopbackCloudError as error:
        return fail(CLOUD_FAILED, str(error))


def run(arguments: list[str], env: dict[str, str]) -> int:
    try:
        command = subprocess.Popen(arguments, env=env)
    except OSError as error:
        return fail(NOT_EXECUTABLE, f"cannot run {arguments[0]!r}: {error.strerror}")
    if in_foreground():
        # Ignore Ctrl-C here. The terminal also sends it to the command, which may be a shell or REPL that keeps
        # running.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        status = command.wait()
    except Stopped as stopped:
        command.send_signal(stopped.number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            command.wait(GRACE_SECONDS)
        raise
    finally:
        # Kill the command here, because the supervisor cannot find a process that has cleared its environment.
        command.kill()
    return status if status >= 0 else SIGNALLED - status


def in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def raise_stopped(number: int, _frame: FrameType | None) -> None:
    raise Stopped(number)


def fail(status: int, message: str) -> int:
    print(f"local-cloud: {message}", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
