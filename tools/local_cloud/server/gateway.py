"""The HTTPS server: MiniStack's application, behind the few routes that are served here."""

# MiniStack has no annotations.
# mypy: allow-untyped-calls

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from hypercorn.asyncio import serve as serve_asgi
from hypercorn.config import Config
from ministack import app as ministack

from local_cloud import resource_types
from local_cloud.cloudformation import api, custom_resources
from local_cloud.environment import LOOPBACK, Site
from local_cloud.server import buckets, functions, parameters, scaling, security_groups, state_machines
from local_cloud.server.patching import Json, Response, replace

Receive = Callable[[], Awaitable[Json]]
Send = Callable[[Json], Awaitable[None]]


def serve(site: Site) -> None:
    for part in (api, resource_types, buckets, functions, parameters, security_groups, state_machines):
        part.install()
    # MiniStack would run whatever scripts this machine keeps for LocalStack.
    replace(ministack, "_collect_scripts", lambda *_folders: [])

    config = Config()
    config.bind = [f"{LOOPBACK}:{site.gateway_port}"]
    config.certfile, config.keyfile = str(site.certificate), str(site.private_key)
    config.keep_alive_timeout = 3600
    config.loglevel = "WARNING"
    asyncio.run(serve_asgi(application, config))


async def application(scope: Any, receive: Any, send: Any) -> None:
    if scope["type"] == "http":
        headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        service, _, operation = headers.get("x-amz-target", "").partition(".")
        if scope["method"] == "PUT" and scope["path"].startswith(custom_resources.RESPONSE_PATH):
            return await _reply(send, custom_resources.receive_response(scope["path"], await _body(receive)))
        if service == scaling.TARGET_PREFIX:
            return await _reply(send, scaling.handle(operation, await _body(receive), headers))
    await ministack.app(scope, receive, send)
    return None


async def _body(receive: Receive) -> bytes:
    body = b""
    while True:
        message = await receive()
        body += message.get("body", b"")
        if not message.get("more_body"):
            return bytes(body)


async def _reply(send: Send, response: Response) -> None:
    status, headers, body = response
    fields = [(name.encode(), value.encode()) for name, value in (headers | {"content-length": str(len(body))}).items()]
    await send({"type": "http.response.start", "status": status, "headers": fields})
    await send({"type": "http.response.body", "body": body})
