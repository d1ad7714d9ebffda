"""What Lambda loads."""

from __future__ import annotations

import logging
import time

import boto3

from ..engine.step import log
from .handler import Handler
from .responder import https_put

logging.basicConfig(format="%(message)s")  # Does nothing where the runtime has set up logging.
log.setLevel(logging.INFO)

handle = Handler(boto3.Session(), time.time, time.sleep, https_put)
