"""The process that starts a local cloud's server, and afterwards ends its processes and deletes its folder.

Its standard input is a pipe from the process that started the cloud. The pipe closes when that process ends, even by
SIGKILL.
"""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from local_cloud.environment import FOLDER_VARIABLE, CloudLocation


def main() -> None:
    site = CloudLocation.from_environment()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    server = start_server(site)
    try:
        while not select.select([sys.stdin], [], [], 0.2)[0]:
            if server.poll() is not None:
                # Keep the folder until the pipe closes, because the parent process reads the log for its error message.
                site.server_exit_flag_file.touch()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        # Kill the server's process group, which includes the Lambda functions. None of them has data to save.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        end_remaining_processes(site)
        shutil.rmtree(site.folder, ignore_errors=True)


def start_server(site: CloudLocation) -> subprocess.Popen[bytes]:
    with site.log.open("wb") as log:
        command = [sys.executable, "-P", "-m", "local_cloud.server"]
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0)


def end_remaining_processes(site: CloudLocation) -> None:
    """End the commands that were started against this cloud, and their child processes."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        signalled: set[int] = set()
        deadline = time.monotonic() + 2
        while (found := processes_of(site.folder) - {os.getpid()}) and time.monotonic() < deadline:
            for pid in found - signalled:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
            signalled |= found
            time.sleep(0.02)


def processes_of(folder: Path) -> set[int]:
    """Return the ids of the running processes that have the environment of the cloud in this folder. It needs /proc."""
    mark = os.fsencode(f"{FOLDER_VARIABLE}={folder}")
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (process / "environ").read_bytes().split(b"\0"):
                found.add(int(process.name))
    return found


if __name__ == "__main__":
    main()
