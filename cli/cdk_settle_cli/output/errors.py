"""Formats any exception as one line. This module must stay quick to import."""

from __future__ import annotations

import traceback

import typer

from cdk_settle_handlers.deployed.errors import CommandError


def format_error_message(error: Exception) -> str:
    if isinstance(error, CommandError):
        return str(error)
    if isinstance(error, typer.TyperException):
        message = error.format_message()
        return f"{message}{'' if message.endswith(('.', '?')) else '.'} See `cdk-settle --help`."

    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

    from cdk_settle_handlers.aws.errors import describe_error

    if isinstance(error, NoCredentialsError):
        return "no AWS credentials were found. Give --profile, or set AWS_PROFILE or the access key variables."
    if isinstance(error, ClientError):
        return f"{describe_error(error)}."
    if isinstance(error, BotoCoreError | OSError):
        return " ".join(str(error).split())
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{describe_error(error)} (in {place.name}, line {place.lineno}). This is a fault in cdk-settle: report it."
