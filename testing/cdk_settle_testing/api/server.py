"""ECS, Batch and EMR over HTTP on loopback: python -m cdk_settle_testing.api.server --port N --neighbours URL."""

import argparse
import re
import threading
import traceback
from contextlib import suppress
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from cdk_settle_testing.api import wire
from cdk_settle_testing.api.gateway import Call, Gateway
from cdk_settle_testing.api.http_neighbours import HttpNeighbours
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.clock import WallClock
from cdk_settle_testing.core.records import Doc
from cdk_settle_testing.core.system_tags import tag_as_cloudformation
from cdk_settle_testing.core.timings import Timings
from cdk_settle_testing.emr.network import users_of_group
from cdk_settle_testing.errors import AwsError
from cdk_settle_testing.faults import Faults
from cdk_settle_testing.inventory import live_resources


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, neighbours_url: str, region: str = "us-east-1") -> None:
        lock = threading.Lock()
        self.account = Account(
            seed=0,
            region=region,
            account_id="000000000000",
            timings=Timings.brief(),
            clock=WallClock(),
            neighbours=HttpNeighbours(neighbours_url, region, lock),
            lock=lock,
        )
        self.gateway = Gateway(self.account)
        wire.operations()
        super().__init__(("127.0.0.1", port), _Handler)

    def control(self, route: str, query: dict[str, str], body: bytes) -> object:
        match route:
            case "GET health":
                return {"status": "ok", "now": self.account.clock.now()}
            case "POST advance":
                with self.account.lock:
                    self.account.clock.advance(float(query["seconds"]))
                return {"now": self.account.clock.now()}
            case "GET calls":
                return [_logged(call) for call in self.gateway.calls[int(query.get("since", 0)) :]]
            case "GET group-in-use":
                with self.account.turn():
                    users = users_of_group(self.account, query["id"])
                return {"in_use": bool(users), "by": users}
            case "GET history":
                with self.account.turn():
                    return list(self.account.find(query["resource"]).history)
            case "GET live":
                return [asdict(resource) for resource in live_resources(self.gateway)]
            case "POST cloudformation-tags":
                tag_as_cloudformation(self.account, query["arn"], wire.json_object(body))
                return {}
            case "POST fault" if query["name"] in Faults.names():
                getattr(Faults(self.account), query["name"])(**wire.json_object(body))
                return {}
        raise AwsError("NotFound", f"There is no control endpoint or fault for {route} {query}.", 404)


def _logged(call: Call) -> Doc:
    fields = ("service", "operation", "params", "is_write", "error", "time", "user_agent")
    return {"access_key_id": call.principal.removeprefix("key:"), **{name: getattr(call, name) for name in fields}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def handle(self) -> None:
        # A client that is killed just hangs up.
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            self._reply(200, self._control(body) if self.path.startswith("/_control/") else self._call(body))
        except AwsError as error:
            self._refuse(error)
        except Exception as error:
            traceback.print_exc()
            self._refuse(AwsError("InternalFailure", f"The test cloud failed: {error!r}", 500))

    def do_GET(self) -> None:
        self.do_POST()

    def do_DELETE(self) -> None:
        self.do_POST()

    def log_message(self, format: str, *args: Any) -> None:
        """The call log takes the place of an access log."""

    def _call(self, body: bytes) -> Doc:
        model, params = wire.decode(self.command, self.path, self.headers.get("X-Amz-Target"), body)
        key = re.search("Credential=([^/]+)/", self.headers.get("Authorization", ""))
        principal = f"key:{key[1] if key else ''}"
        call = Call(principal, model.service_model.service_name, model.name, params, self.server.account.clock.now())
        call.user_agent = self.headers.get("User-Agent", "")
        return self.server.gateway.send(call)

    def _control(self, body: bytes) -> object:
        url = urlsplit(self.path)
        route = f"{self.command} {url.path.removeprefix('/_control/')}"
        try:
            return self.server.control(route, dict(parse_qsl(url.query)), body)
        except (LookupError, TypeError, ValueError) as error:
            raise AwsError("BadRequest", f"Missing or bad parameter for {route}: {error}") from None

    def _refuse(self, error: AwsError) -> None:
        self._reply(error.status, {"__type": error.code, "message": error.message}, error.code)

    def _reply(self, status: int, value: object, error_code: str | None = None) -> None:
        body = wire.encode(value)
        self.send_response(status)
        targeted = "X-Amz-Target" in self.headers
        self.send_header("Content-Type", "application/x-amz-json-1.1" if targeted else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("x-amzn-RequestId", "test-cloud")
        if error_code:
            self.send_header("x-amzn-ErrorType", error_code)
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve ECS, Batch and EMR on 127.0.0.1.")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--neighbours", required=True, metavar="URL", help="the emulator that holds EC2 and IAM")
    parser.add_argument("--region", default="us-east-1")
    arguments = parser.parse_args()
    with Server(arguments.port, arguments.neighbours, arguments.region) as server, suppress(KeyboardInterrupt):
        print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
