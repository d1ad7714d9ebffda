"""What Lambda loads."""

from __future__ import annotations

import gc
import logging
import time

from ..runtime.step import log
from .handler import Handler
from .responder import https_put
from .session import new_session

logging.basicConfig(format="%(message)s")  # Does nothing where the runtime has set up logging.
log.setLevel(logging.INFO)

# A client's model is many thousands of objects that all stay alive. By default Python would scan them again and again.
gc.set_threshold(50_000)

handle = Handler(new_session(), time.time, time.sleep, https_put)
