"""Runs a function for every stack of an app. An error in one stack is reported after all stacks have run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from botocore.exceptions import NoCredentialsError, ProfileNotFound

from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.model.wording import list_first_few

from .accounts import AccountProvider
from .output.errors import explain
from .planning.unreadable_fields import UnreadableFields

T = TypeVar("T")


@dataclass
class StackOutcome(Generic[T]):
    """The result or the error of planning or checking one stack."""

    artifact: StackArtifact
    account: str | None
    region: str | None
    result: T | None = None
    error: str | None = None
    unreadable: UnreadableFields = field(default_factory=UnreadableFields)
    other_not_checked: list[str] = field(default_factory=list)

    @property
    def not_checked(self) -> list[str]:
        """The parts that could not be checked. Each is printed after "Not checked:"."""
        return [*self.other_not_checked, *self.unreadable.not_checked] if self.result else []

    def as_json(self) -> dict[str, Any]:
        return {
            "account": self.account,
            "region": self.region,
            "stack": self.artifact.stack_name,
            "stack_path": self.artifact.path,
            "error": self.error,
            "gaps": self.not_checked,
        }


def run_for_each_stack(
    accounts: AccountProvider,
    folder: Path,
    work: Callable[[Account, StackOutcome[T]], T | None],
    warn: Callable[[str], None],
) -> Iterator[StackOutcome[T]]:
    warn_once = cache(warn)
    for artifact in StackArtifact.in_deploy_order(folder):
        outcome = StackOutcome[T](artifact, artifact.account, artifact.region)
        try:
            account = accounts.for_stack(artifact, outcome.unreadable, warn_once)
            outcome.account, outcome.region = account.id, account.region
            outcome.result = work(account, outcome)
        except (NoCredentialsError, ProfileNotFound, BrokenPipeError):
            raise  # Every other stack would fail in the same way.
        except Exception as error:
            outcome.error = explain(error)
        yield outcome


def raise_if_any_failed(outcomes: Sequence[StackOutcome[T]], done: str) -> None:
    """`done` is the past participle for the message, such as "planned"."""
    if failed := [one for one in outcomes if one.error]:
        first, *others = (one.artifact.path for one in failed)
        more = f" Nor could {list_first_few(others)}." if others else ""
        raise CommandError(f"stack {first} could not be {done}: {str(failed[0].error).rstrip('.')}.{more}")
