"""Lambda: the hook that kills an invocation on request, AWS's error names, and no logs after deletion."""

import re
from collections.abc import Callable
from typing import Any

from ministack.core import lambda_runtime
from ministack.services import lambda_svc

from local_cloud.server.patching import Json, replace, wrap

_PREAMBLE = "import local_cloud.lambda_hook; local_cloud.lambda_hook.install()\n"
_RAISED_CLASS = re.compile(r'^  File ".*\n(?: .*\n)*(?:[\w.<>]+\.)?(\w+)', re.MULTILINE)


def install() -> None:
    replace(lambda_runtime, "_PYTHON_WORKER_SCRIPT", _PREAMBLE + lambda_runtime._PYTHON_WORKER_SCRIPT)
    wrap(lambda_svc, "_execute_function_warm", _name_the_error)
    wrap(lambda_svc, "_emit_lambda_logs", _log_while_the_function_exists)


def _name_the_error(original: Callable[..., Json], *arguments: Any) -> Json:
    """Retry and Catch match on these names."""
    result = original(*arguments)
    if result.get("error") and result["body"].get("errorType") == "Runtime.HandlerError":
        if result["body"]["errorMessage"] == "Worker process died":
            result["body"] = {"errorType": "Runtime.ExitError", "errorMessage": "Runtime exited with error: killed"}
        elif raised := _RAISED_CLASS.findall(result["log"]):
            result["body"]["errorType"] = raised[-1]
    return result


def _log_while_the_function_exists(original: Callable[..., None], function: Json, *args: Any, **kwargs: Any) -> None:
    """A stack here can be gone before its last invocation returns, whose log would make the log group again."""
    if function.get("config", function).get("FunctionName") in lambda_svc._functions:
        original(function, *args, **kwargs)
