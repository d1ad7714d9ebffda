"""The entry point of a DriftCheck's Lambda function."""

from __future__ import annotations

import logging
import os
import time

from ..aws.session import new_boto3_session
from ..cloudformation.responder import https_put
from ..runtime.step import log
from .handler import DriftCheckLambdaHandler
from .protocol import DriftCheckSettings

logging.basicConfig(format="%(message)s")  # This call has no effect if the Lambda runtime has set up logging.
log.setLevel(logging.INFO)

handle = DriftCheckLambdaHandler(
    DriftCheckSettings.from_environment(os.environ), new_boto3_session(), time.time, time.sleep, https_put
)
