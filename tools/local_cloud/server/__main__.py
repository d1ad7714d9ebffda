"""Configures MiniStack, which reads its settings on import, and serves it."""

import os
import sys

from local_cloud.environment import ACCOUNT, LOOPBACK, Site


def main() -> None:
    site = Site.from_environment()
    os.environ.update(
        GATEWAY_PORT=site.gateway_port,
        MINISTACK_HOST=LOOPBACK,
        MINISTACK_ACCOUNT_ID=ACCOUNT,
        LAMBDA_EXECUTOR="local",
        LOG_LEVEL="WARNING",
        USE_SSL="1",
        MINISTACK_SSL_CERT=str(site.certificate),
        MINISTACK_SSL_KEY=str(site.private_key),
        STATE_DIR=str(site.folder / "state"),
        S3_DATA_DIR=str(site.folder / "s3"),
        # These two would listen on every interface.
        IOT_MTLS_ENABLED="0",
        SFTP_ENABLED="0",
    )
    # `import docker` now fails, which MiniStack takes for a machine without Docker.
    sys.modules["docker"] = None  # type: ignore[assignment]

    from local_cloud.server.gateway import serve

    serve(site)


if __name__ == "__main__":
    main()
