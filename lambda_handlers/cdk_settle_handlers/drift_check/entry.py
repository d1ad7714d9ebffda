"""The entry point of a DriftCheck's Lambda function."""

from __future__ import annotations

import logging
import os
import time

from ..aws.session import new_session
from ..cloudformation.responder import https_put
from ..runtime.step import log
from .handler import Handler
from .protocol import Settings

logging.basicConfig(format="%(message)s")  # This has no effect if the Lambda runtime has set up logging.
log.setLevel(logging.INFO)

handle = Handler(Settings.of(os.environ), new_session(), time.time, time.sleep, https_put)
