"""The Lambda function's entry point."""

# ruff: noqa: E402

from __future__ import annotations

import gc

# Modules and clients are many thousands of objects that all stay alive. By default Python would scan them again and
# again while they load, so this comes before the imports.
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
