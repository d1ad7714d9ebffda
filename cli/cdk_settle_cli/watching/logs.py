"""Reads the end of a log in S3, with the user's credentials."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from botocore.exceptions import BotoCoreError, ClientError

from cdk_settle_handlers.aws.errors import describe_error, error_code_and_message
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.kinds import KINDS

MAX_LOG_LINES_SHOWN = 40
MAX_LOG_TAIL_BYTES = 32 * 1024
"""How much of a log's end is kept and shown. A log, or even one line of it, can have gigabytes."""


@dataclass(frozen=True)
class LogTail:
    log: str
    lines: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why the log could not be read, or why the lines that were read are not the end of the log."""


def read_s3_log_tail(account: Account, uri: str, type_name: str) -> LogTail:
    """Read the end of a log that a resource of this type wrote."""
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    end, problem = bytearray(), None
    try:
        with closing(account.aws.client("s3").get_object(Bucket=bucket, Key=key)["Body"]) as body:
            _keep_last_bytes(_read_gzip_chunks(body), end)
    except ClientError as error:
        problem = _explain_s3_error(error, type_name)
    except BotoCoreError as error:
        problem = f"{' '.join(describe_error(error).split()).rstrip('.')}."
    except (gzip.BadGzipFile, EOFError, zlib.error):
        problem = "it is not a whole gzip file. It may be cut short, or encrypted."
    return LogTail(uri, _decode_last_log_lines(end), problem)


def _explain_s3_error(error: ClientError, type_name: str) -> str:
    note = KINDS[type_name].log_upload_timing_text if type_name in KINDS else ""
    late = f"{note or 'Its upload may be late'}, so try again shortly"
    return {
        "NoSuchKey": f"it is not in S3 yet. {late}.",
        "NoSuchBucket": "its bucket no longer exists. Keep logs in a bucket that a rollback does not delete.",
        "AccessDenied": (
            "S3 denied the read. It takes s3:GetObject, and kms:Decrypt if the bucket has a key. Without "
            f"s3:ListBucket, S3 also denies a log that is not there yet: {late}."
        ),
    }.get(error_code_and_message(error)[0], f"{describe_error(error)}.")


def _read_gzip_chunks(body: IO[bytes]) -> Iterator[bytes]:
    # A gzip file can only be read from its start. Unlike read, read1 returns the data that precedes any damage.
    with gzip.GzipFile(fileobj=body, mode="rb") as file:
        yield from iter(partial(file.read1, MAX_LOG_TAIL_BYTES), b"")


def _keep_last_bytes(chunks: Iterable[bytes], end: bytearray) -> None:
    for chunk in chunks:
        end += chunk
        del end[:-MAX_LOG_TAIL_BYTES]


def _decode_last_log_lines(end: bytearray) -> list[str]:
    lines = [line.decode(errors="backslashreplace") for line in end.splitlines()]
    if len(end) == MAX_LOG_TAIL_BYTES:
        lines[0] = f"...{lines[0]}"
    return lines[-MAX_LOG_LINES_SHOWN:]
