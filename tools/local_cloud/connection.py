"""Creates clients for a running local cloud. They ignore the AWS settings of the process that uses them."""

import http.client
import json
import os
import ssl
import threading
from typing import Any
from urllib.parse import urlencode

from local_cloud.environment import LOOPBACK, REGION, CloudLocation


class Connection:
    def __init__(self, site: CloudLocation) -> None:
        self._location = site
        self._session: Any = None
        self._clients: dict[tuple[str, str], Any] = {}
        self._lock = threading.Lock()

    def client(self, service: str, region: str = REGION) -> Any:
        with self._lock:
            if (service, region) not in self._clients:
                self._clients[service, region] = self._new_client(service, region)
            return self._clients[service, region]

    def control(self, method: str, route: str, arguments: object = None, /, **query: object) -> Any:
        """Send a request to one of the server's /_control/ routes, and return its JSON response."""
        tls = ssl.create_default_context(cafile=self._location.certificate)
        link = http.client.HTTPSConnection(LOOPBACK, self._location.port, timeout=60, context=tls)
        try:
            link.request(
                method, f"/_control/{route}?{urlencode(query)}", None if arguments is None else json.dumps(arguments)
            )
            response = link.getresponse()
            body = response.read()
        finally:
            link.close()
        if response.status != http.HTTPStatus.OK:
            raise RuntimeError(f"The test cloud answered {route} with {response.status}: {body!r}")
        return json.loads(body)

    def advance(self, seconds: float) -> None:
        self.control("POST", "advance", seconds=seconds)

    def _new_client(self, service: str, region: str) -> Any:
        # Import botocore only now, so that the server starts while botocore loads.
        from botocore.config import Config
        from botocore.session import Session

        if self._session is None:
            unset = (None, None, None, None)
            no_file = (None, None, os.devnull, None)
            self._session = Session(
                {
                    "profile": unset,
                    "defaults_mode": (None, None, "legacy", None),
                    "config_file": no_file,
                    "credentials_file": no_file,
                }
            )
        return self._session.create_client(
            service,
            region_name=region,
            endpoint_url=self._location.url,
            verify=str(self._location.certificate),
            aws_access_key_id="test",
            aws_secret_access_key="test",
            config=Config(proxies={}, inject_host_prefix=False),
        )


class Session:
    """A replacement for a boto3 session. It ignores the caller's client options, so that clients stay on loopback."""

    region_name = REGION

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def client(self, service: str, region_name: str = REGION, **_options: object) -> Any:
        return self._connection.client(service, region_name)
