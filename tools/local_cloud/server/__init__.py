"""MiniStack as this project runs it: on loopback only, without Docker, and closer to AWS where the project needs it."""

from functools import cache

from local_cloud.connection import Connection
from local_cloud.environment import Site


@cache
def connection() -> Connection:
    """The way back into this cloud. Its calls block, so they must not be made on the event loop."""
    return Connection(Site.from_environment())
