"""Serves the cloud that the environment describes."""

import gc

from local_cloud.environment import Site

if __name__ == "__main__":
    # botocore's and moto's models are millions of objects, which Python would otherwise scan again and again.
    gc.set_threshold(100_000)

    from local_cloud.server.https import Server

    Server(Site.from_environment()).serve_forever()
