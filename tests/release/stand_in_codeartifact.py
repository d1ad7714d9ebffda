"""CodeArtifact's token and endpoint calls, and its check of the token, in front of pypiserver and verdaccio."""

import json
import secrets
import shutil
import threading
from contextlib import ExitStack, contextmanager

import requests
from werkzeug import Request, Response
from werkzeug.serving import make_server

from tests.release.commands import BIN
from tests.release.servers import LOOPBACK, free_port, serving


class StandIn:
    """The repository acme/tools."""

    def __init__(self, folder, backends):
        self.folder, self.backends = folder, backends
        self.server = make_server(LOOPBACK, 0, Request.application(self._answer), threaded=True)
        self.url = f"http://{LOOPBACK}:{self.server.port}"
        self.reset()

    def reset(self):
        self.token = secrets.token_urlsafe(900)  # As long as a real one, which terminals wrap.
        self.api_calls = []
        self.uploads = 0
        self.failing_upload = None
        self.stores_failing_upload = False
        self.denies_reading = False
        for file in (self.folder / "pypi").iterdir():
            file.unlink()
        shutil.rmtree(self.folder / "npm/cdk-settle", ignore_errors=True)

    def stored(self):
        """The files on the two registries' disks."""
        found = [*self.folder.glob("pypi/*"), *self.folder.glob("npm/*/*.tgz")]
        return {file.name: file.read_bytes() for file in found}

    def _answer(self, request):
        return self._api(request) if request.path.startswith("/v1/") else self._registry(request)

    def _api(self, request):
        self.api_calls.append({**request.args, "signature": request.headers["Authorization"]})
        if (request.args["domain"], request.args.get("repository", "tools")) != ("acme", "tools"):
            headers = {"x-amzn-ErrorType": "ResourceNotFoundException"}
            return Response(json.dumps({"message": "Repository not found"}), 404, headers)
        if request.path == "/v1/authorization-token":
            return Response(json.dumps({"authorizationToken": self.token}))
        return Response(json.dumps({"repositoryEndpoint": f"{self.url}/{request.args['format']}/tools/"}))

    def _registry(self, request):
        _, format, _, path = request.path.split("/", 3)
        given = request.authorization
        if format == "pypi":
            signed_in = given and (given.username, given.password) == ("aws", self.token)
        else:
            signed_in = given and (given.type, given.token) == ("bearer", self.token)
        if not signed_in:
            return Response(status=401)
        if request.method == "GET":
            return self._refusal(request) if self.denies_reading else self._forward(request, format, path)
        self.uploads += 1
        if self.uploads != self.failing_upload:
            return self._forward(request, format, path)
        if self.stores_failing_upload:
            self._forward(request, format, path)
        return self._refusal(request)

    def _refusal(self, request):
        """As careless as a proxy may be: it quotes the credentials."""
        quoted = f"Denied {self.token} in {request.headers['Authorization']}"
        return Response(json.dumps({"error": quoted}), f"403 {quoted}", content_type="application/json")

    def _forward(self, request, format, path):
        headers = {name: value for name, value in request.headers if name in ("Accept", "Content-Type")}
        reply = requests.request(
            request.method, f"{self.backends[format]}/{path}", data=request.get_data(), headers=headers
        )
        return Response(reply.content, reply.status_code, content_type=reply.headers.get("Content-Type"))


@contextmanager
def running(folder, npm_tools):
    (folder / "pypi").mkdir()
    open_to_all = {"**": {"access": "$all", "publish": "$all"}}
    settings = {"storage": "npm", "uplinks": {}, "packages": open_to_all, "web": {"enable": False}}
    (folder / "verdaccio.json").write_text(json.dumps(settings))
    with ExitStack() as stack:
        port = free_port()
        pypi = [BIN / "pypi-server", "run", "-i", LOOPBACK, "-p", str(port), "-a.", "-P.", "--disable-fallback", "pypi"]
        backends = {"pypi": stack.enter_context(serving(pypi, port, folder / "pypiserver.log"))}
        port = free_port()
        npm = [npm_tools / ".bin/verdaccio", "--config", folder / "verdaccio.json", "--listen", f"{LOOPBACK}:{port}"]
        backends["npm"] = stack.enter_context(serving(npm, port, folder / "verdaccio.log"))
        stand_in = StandIn(folder, backends)
        threading.Thread(target=stand_in.server.serve_forever, daemon=True).start()
        stack.callback(stand_in.server.shutdown)
        yield stand_in
