"""Hides the machine's AWS environment variables from botocore and moto while the test cloud calls them."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_DUMMY_ENVIRONMENT_VARIABLES = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",  # moto's default AMIs take seconds to load.
}
_environment_variables_lock = threading.RLock()


@contextmanager
def dummy_aws_environment() -> Iterator[None]:
    """Replace the AWS_ and MOTO_ environment variables with dummy values, because moto reads them at any time."""
    with _environment_variables_lock:
        hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(("AWS_", "MOTO_"))}
        os.environ.update(_DUMMY_ENVIRONMENT_VARIABLES)
        try:
            yield
        finally:
            for name in _DUMMY_ENVIRONMENT_VARIABLES:
                os.environ.pop(name, None)
            os.environ.update(hidden)
