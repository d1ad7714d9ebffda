"""The Lambda function's entry point."""

# ruff: noqa: E402

from __future__ import annotations

import gc

# The garbage collector's threshold is raised before the imports, to shorten cold starts. Otherwise Python would
# repeatedly scan the many thousands of long-lived objects that modules and clients create.
gc.set_threshold(200_000)

import logging
import time

from ..aws.session import new_boto3_session
from ..runtime.step import log
from .handler import ProviderLambdaHandler
from .responder import https_put

logging.basicConfig(format="%(message)s")  # This call does nothing if the Lambda runtime has already set up logging.
log.setLevel(logging.INFO)

handle = ProviderLambdaHandler(new_boto3_session(), time.time, time.sleep, https_put)
