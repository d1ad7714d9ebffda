"""Runs in every Python Lambda before its handler is imported, and carries out `LocalCloud.kill_lambda_after`."""

import contextlib
import os
import signal
from typing import Any

from botocore.client import BaseClient

from local_cloud.environment import Site


def install() -> None:
    orders = Site.from_environment().kill_orders
    client_class: Any = BaseClient
    make_call = client_class._make_api_call

    def call_then_obey(client: BaseClient, operation: str, parameters: dict[str, Any]) -> Any:
        result = make_call(client, operation, parameters)
        with contextlib.suppress(FileNotFoundError):
            (orders / operation).unlink()  # Only one process can succeed, so an order kills once.
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    client_class._make_api_call = call_then_obey
