"""Starts servers on loopback for the length of a `with` block."""

import socket
import subprocess
import time
from contextlib import contextmanager

LOOPBACK = "127.0.0.1"


def free_port():
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, log):
    with log.open("w") as output, subprocess.Popen(command, cwd=log.parent, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + 120
            while not _is_listening(port):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield f"http://{LOOPBACK}:{port}"
        finally:
            server.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
