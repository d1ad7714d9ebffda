"""A Lambda function's execution environment: its own code, in a process of its own."""

import io
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
import weakref
import zipfile
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from cdk_settle_testing import Cloud, Killed
from cdk_settle_testing.lambda_.functions import Context, Function
from local_cloud.environment import Site

ACCESS_KEY = "function"
"""By this the server knows a function's calls, which its role must allow."""

_RUNTIME = Path(__file__).with_name("runtime.py")
_CONTEXT = ("function_name", "function_version", "invoked_function_arn", "aws_request_id")
_LOG_CONTEXT = ("log_group_name", "log_stream_name")


class Sandbox:
    """A handler for `World`. The process stays warm between invocations, and ends with the function."""

    def __init__(self, site: Site, cloud: Cloud, function: Function) -> None:
        runtime = function.properties.get("Runtime", "container images")
        if not runtime.startswith("python"):
            raise _error("Runtime.Unsupported", f"The local cloud runs Python functions only, not {runtime}.")
        self._cloud = cloud
        self._handler = function.properties["Handler"]
        folder = Path(tempfile.mkdtemp(prefix="function-", dir=site.folder))
        self._code, self._output = folder / "task", folder / "output"
        self._code.mkdir()
        if function.package:
            zipfile.ZipFile(io.BytesIO(function.package)).extractall(self._code)
        else:
            (self._code / "index.py").write_text(function.properties["Code"]["ZipFile"])
        self._environment = {
            **{
                name: str(value)
                for name, value in function.properties.get("Environment", {}).get("Variables", {}).items()
            },
            **site.server_environment(os.environ),
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_LAMBDA_FUNCTION_NAME": function.name,
            "LAMBDA_TASK_ROOT": str(self._code),
        }
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def __call__(self, event: Any, context: Context) -> Any:
        if self._running is None or self._running[0].poll() is not None:
            self._running = self._start()
        try:
            return self._invoke(self._running[1], event, context)
        except (EOFError, ConnectionError):
            self.kill()
            raise _error("Runtime.ExitError", "Runtime exited with error: killed") from None
        except Killed:
            self.kill()
            raise
        finally:
            self._ship_output(context)

    def kill(self) -> None:
        if self._running:
            _end(self._running[0])

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        ours, theirs = Pipe()
        # Without `site` it finds boto3, as on Lambda, but not the checkout's own packages.
        packages = sysconfig.get_path("purelib")
        with theirs, self._output.open("ab") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-S", _RUNTIME, str(theirs.fileno()), self._handler, packages],
                cwd=self._code,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
            )
        weakref.finalize(self, _end, process)
        return process, ours

    def _invoke(self, channel: Connection, event: Any, context: Context) -> Any:
        """See `runtime.py` for the other side of the channel."""
        channel.send((event, {name: getattr(context, name) for name in _CONTEXT + _LOG_CONTEXT}))
        # The cloud's clock stands still while code computes, so code that hangs is timed by the real one.
        deadline = time.monotonic() + context.function.timeout + 60
        while channel.poll(max(0.0, deadline - time.monotonic())):
            match channel.recv():
                case "returned", output:
                    return output
                case "raised", name, message:
                    raise _error(name, message)
                case "sleep", seconds:
                    context.sleep(seconds)
                    channel.send(None)
                case ("now",):
                    channel.send(self._cloud.clock.now() + context.ahead)
                case ("remaining",):
                    channel.send(context.get_remaining_time_in_millis())
        raise Killed("timed out")

    def _ship_output(self, context: Context) -> None:
        """As Lambda does, this makes the log group if there is none."""
        lines = self._output.read_text(errors="replace").splitlines()
        self._output.write_bytes(b"")
        logs, now = self._cloud.client("logs"), int(time.time() * 1000)
        stream = {"logGroupName": context.log_group_name, "logStreamName": context.log_stream_name}
        with suppress(logs.exceptions.ResourceAlreadyExistsException):
            logs.create_log_group(logGroupName=context.log_group_name)
        if events := [{"timestamp": now, "message": line} for line in lines if line]:
            logs.create_log_stream(**stream)
            logs.put_log_events(**stream, logEvents=events)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


def _error(name: str, message: str) -> Exception:
    """Lambda reports an error by the name of its class, and Retry and Catch match on that."""
    error: Exception = type(name, (Exception,), {})(message)
    return error
